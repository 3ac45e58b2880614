# Settings and steps of the recipes for Khan et al. (2018). README.md lists the variables.
HERE=$(dirname "${BASH_SOURCE[0]}")
source "$HERE/../common.sh"

[ -n "${CORPORA:-}" ] || fail "set CORPORA to the in-domain folders, in order, each with {train,valid,test}.{$SRC,$TGT}"
read -ra corpora <<<"$CORPORA"
first=${corpora[0]} last=${corpora[-1]}
: "${WORK:=runs/khan2018}" "${SIZE:=small}" "${GENERAL:=}" "${DEV:=$last/valid}" "${TEST:=$last/test}"
: "${BEAM:=12}" "${BEAMS:=}" "${REPLAY_SHARE:=0.02}" "${PARENT_WEIGHT:=0.3}"
: "${SELECT_FLAGS:=}" "${ONE_STAGE_UPDATES:=}" "${ANNEAL_EPOCHS:=0}"
[[ $ANNEAL_EPOCHS =~ ^[0-9]+$ ]] || fail "ANNEAL_EPOCHS is a number of epochs, not $ANNEAL_EPOCHS"
[ "$ANNEAL_EPOCHS" = 0 ] || [ -z "$ONE_STAGE_UPDATES" ] || fail "ANNEAL_EPOCHS needs lengths in epochs: unset ONE_STAGE_UPDATES"
[ -z "$(for corpus in $GENERAL "${corpora[@]}"; do basename "$corpus"; done | sort | uniq -d)" ] ||
  fail "each corpus needs a folder name of its own"

adam=(--optimizer adam --adam-betas '(0.9, 0.98)' --label-smoothing 0.1)
case $SIZE in
  paper) defaults=(fconv_chained_wmt_en_fr 89500 25) optimiser=(--optimizer nag --lr 0.25) tokens=4000 ;;
  small) defaults=(fconv_chained_small 6000 25) optimiser=("${adam[@]}" --lr 2e-3 --warmup-updates 100) tokens=2000 ;;
  tiny) defaults=(fconv_chained_tiny 200 3) optimiser=("${adam[@]}" --lr 1e-2 --warmup-updates 10) tokens=500 ;;
  *) fail "SIZE is paper, small or tiny, not $SIZE" ;;
esac
import_parent
if [ -n "${PARENT_IS_PUBLIC:-}" ]; then # It keeps its vocabulary and its weights, and trains adapters.
  defaults[0]=sentence_transformer optimiser=("${adam[@]}" --lr 1e-3 --warmup-updates 20)
fi
: "${ARCH:=${defaults[0]}}" "${MERGES:=${defaults[1]}}" "${EPOCHS:=${defaults[2]}}"
share_update 1 --max-tokens "$tokens"
usual=("${plugin[@]}" --task document_translation --arch "$ARCH" --clip-norm 0.1 "${optimiser[@]}" "${batching[@]}")
read -ra epochs <<<"$EPOCHS"
last_epochs=${epochs[-1]}
# The general model is shared, so a script that gives another its own EPOCHS must not change that model's.
export GENERAL_EPOCHS=${GENERAL_EPOCHS:-${epochs[0]}}

# stage_epochs INDEX: of that in-domain corpus, counted from 0.
stage_epochs() { echo "${epochs[$1]:-$last_epochs}"; }

# The other dev set of Table 5 joins those of all the in-domain corpora.
join_dev_sets() {
  local language corpus
  if is_dry; then return; fi
  mkdir -p "$WORK"
  for language in "$SRC" "$TGT"; do
    for corpus in "${corpora[@]}"; do awk 1 "$corpus/valid.$language" && echo; done >"$WORK/all-dev.$language"
  done
}

# domain CORPUS: the name of its test set in each data folder.
domain() { echo "domain-$(basename "$1" | tr -c '[:alnum:]\n' -)"; }

data_of() { echo "$WORK/data/$(basename "$1")"; }
first_data=$(data_of "$first") last_data=$(data_of "$last")

# prepare_text DIR FLAGS...: a stage's data folder, with every dev and test set.
prepare_text() {
  local tests=() corpus
  join_dev_sets
  for corpus in $GENERAL "${corpora[@]}"; do tests+=("$(domain "$corpus")=$corpus/test"); done
  # shellcheck disable=SC2086
  prepare "$@" -t "$TGT" --validpref "valid=$DEV" "all-dev=$WORK/all-dev" --testpref "test=$TEST" "${tests[@]}" \
    --max-words 80 $PREPARE_FLAGS
}

# prepare_own DIR TRAIN_PREFIX: the paper's preparation, learnt from that text.
prepare_own() {
  local pipeline=(--moses --truecase --subword subword-nmt --vocab-size "$MERGES")
  if [ "$SIZE" = paper ]; then pipeline+=(--sample-size 3000000); fi
  # Or the parent's commonest tokens, such as l&apos;, would match none of the child's.
  if grep -qs '&apos;' "$PARENT"/dict.*.txt; then pipeline+=(--moses-escape); fi
  if [ -n "${PARENT_IS_PUBLIC:-}" ]; then pipeline=(--like "$PARENT"); fi
  prepare_text "$1" --trainpref "$2" "${pipeline[@]}"
}

# prepare_stage DIR TRAIN_PREFIX...: BPE is learnt on the first corpus alone, and other text gets only new dictionaries
# (section 5.2).
prepare_stage() {
  local pipeline=(--like "$first_data" --new-dictionaries)
  prepare_own "$first_data" "$first/train"
  if [ -n "${PARENT_IS_PUBLIC:-}" ]; then pipeline=(--like "$PARENT"); fi
  if [ "$1" != "$first_data" ]; then prepare_text "$1" --trainpref "${@:2}" "${pipeline[@]}"; fi
}

# The flags by which an epoch that does not lower the dev loss cuts the rate, until it is too low to go on.
on_plateau() {
  echo --lr-scheduler reduce_lr_on_plateau
  if [ "$SIZE" = paper ] && [ -z "${PARENT_IS_PUBLIC:-}" ]; then
    echo --lr-shrink 0.1 --stop-min-lr 1e-5
  else # A warm-up from below the lowest rate would end the run before its first update.
    echo --lr-shrink 0.25 --lr-threshold 1e-3 --stop-min-lr 1e-4 --warmup-init-lr 2e-4
  fi
}

# for_epochs EPOCHS: the flags of a stage of at most that length. Its first epoch is never annealed.
for_epochs() {
  echo --max-epoch "$1"
  if [ "$ANNEAL_EPOCHS" = 0 ]; then
    on_plateau
  else
    echo --lr-scheduler fixed --lr-shrink 0.25 --force-anneal $(($1 > ANNEAL_EPOCHS ? $1 - ANNEAL_EPOCHS + 1 : 2))
  fi
}

# one_stage EPOCHS: likewise, for an experiment whose in-domain training is a single stage.
one_stage() {
  if [ -n "$ONE_STAGE_UPDATES" ]; then echo --max-update "$ONE_STAGE_UPDATES" $(on_plateau); else for_epochs "$1"; fi
}

# continue_from NAME: sets `from` to the flags that start from that run.
continue_from() { from=(--init-from "$WORK/$1/checkpoint_best.pt" ${PARENT_IS_PUBLIC:+--lora-rank 16}); }

# Sets `from` to the general model: PARENT, or one trained on GENERAL, or none.
start_from_general() {
  from=()
  if [ -d "$PARENT" ]; then
    from=(--init-from "$PARENT/model.pt" --init-dicts "$PARENT")
  elif [ -n "$PARENT" ]; then
    from=(--init-from "$PARENT" ${PARENT_IS_PUBLIC:+--lora-rank 16})
  elif [ -n "$GENERAL" ]; then
    prepare_own "$WORK/data/general" "$GENERAL/train"
    logged fairseq-train "$WORK/data/general" "${usual[@]}" $(for_epochs "$GENERAL_EPOCHS") --save-dir "$WORK/general"
    continue_from general
  fi
}

# train_stages COUNT: the general model, then so many of CORPORA in turn.
train_stages() {
  local index data
  start_from_general
  for ((index = 0; index < $1; index++)); do
    data=$(data_of "${corpora[index]}")
    prepare_stage "$data" "${corpora[index]}/train"
    logged fairseq-train "$data" "${usual[@]}" $(for_epochs "$(stage_epochs "$index")") "${from[@]}" \
      --save-dir "$WORK/stage$((index + 1))"
    continue_from "stage$((index + 1))"
  done
}

# select_on NAME DATA SUBSET: writes WORK/NAME/select.SUBSET.json. As in the paper, it is the run's own highest BLEU.
select_on() {
  # shellcheck disable=SC2086
  save_json "$WORK/$1/select.$3.json" \
    select "$WORK/$1" --data "$2" --subset "$3" --no-parent --highest-bleu --beam "$BEAM" $TRANSLATE_FLAGS $SELECT_FLAGS
}

# select_across_chain: writes WORK/chain/select.valid.json, the choice among all stages and the general model.
select_across_chain() {
  local index runs=()
  for index in "${!corpora[@]}"; do runs+=("$WORK/stage$((index + 1))"); done
  is_dry || mkdir -p "$WORK/chain"
  # shellcheck disable=SC2086
  save_json "$WORK/chain/select.valid.json" \
    select "${runs[@]}" --data "$last_data" --beam "$BEAM" $TRANSLATE_FLAGS $SELECT_FLAGS
}

# tune_beam NAME: with BEAMS set, BEAM becomes the one with the highest dev BLEU.
tune_beam() {
  local beam outputs=()
  [ -n "$BEAMS" ] || return 0
  for beam in $BEAMS; do
    outputs+=("$WORK/$1/valid.beam$beam")
    translate "$first_data/raw/valid" "${outputs[-1]}" "$WORK/$1/checkpoint_best.pt" --beam "$beam"
  done
  BEAM=$(score "$first_data/raw/valid" "${outputs[@]}" --json | json_field best_system)
  BEAM=${BEAM##*.beam}
  echo "$1: beam $BEAM" >&2
}

# evaluate NAME DATA: the test set with the lowest-loss checkpoint, and with the ensemble and the average of weights
# that the dev set chose.
evaluate() {
  local selection=$WORK/$1/select.valid.json average=$WORK/$1/average.pt
  tune_beam "$1"
  translate "$2/raw/test" "$WORK/$1/test.$TGT" "$WORK/$1/checkpoint_best.pt" --beam "$BEAM"
  select_on "$1" "$2" valid
  translate "$2/raw/test" "$WORK/$1/test.ensemble.$TGT" "$(json_field best_ensemble "$selection")" --beam "$BEAM"
  unless_made "$average" average "$(json_field best_average "$selection")" -o "$average"
  translate "$2/raw/test" "$WORK/$1/test.average.$TGT" "$average" --beam "$BEAM"
}

# print_scores NAME FURTHER_OUTPUTS...
print_scores() { score "$first_data/raw/test" "$WORK/$1"/test.{,ensemble.,average.}"$TGT" "${@:2}"; }

tables() { run python3 "$HERE/tables.py" "$WORK" "$last_data" --format "${FORMAT:-text}" "$@"; }
