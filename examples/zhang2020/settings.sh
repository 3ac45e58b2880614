# Settings and steps of the recipes for Zhang et al. (2020). README.md lists the variables.
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

[ -n "${CORPUS:-}" ] || fail "set CORPUS to a folder with {train,valid,test}.{$SRC,$TGT,docids}"
: "${WORK:=runs/zhang2020}" "${SIZE:=small}" "${SIDES:=both}" "${DEV:=valid}" "${TESTS:=test}"
: "${BEAM:=4}" "${MONO:=}" "${TRAIN:=$CORPUS/train}" "${PRETRAINING:=$WORK/pretraining}"
DATA=$WORK/data

case $SIZE in
  paper) suffix=""     defaults=(30000 100000 7e-4 4000 64 8 2000) ;;
  small) suffix=_small defaults=(8000 12000 2e-3 800 128 1 1000) ;;
  tiny)  suffix=_tiny  defaults=(600 300 5e-3 40 32 1 100) ;;
  *) fail "SIZE is paper, small or tiny, not $SIZE" ;;
esac
# A trained parent needs few and gentle updates.
if [ -n "$PARENT" ] && [ "$SIZE" = small ]; then defaults=(8000 200 2e-4 50 64 1 100); fi
: "${VOCAB_SIZE:=${defaults[0]}}" "${UPDATES:=${defaults[1]}}" "${LR:=${defaults[2]}}" "${WARMUP:=${defaults[3]}}"
: "${SENTENCES:=${defaults[4]}}" "${BATCHES:=${defaults[5]}}" "${SAVE_EVERY:=${defaults[6]}}"
: "${STEP_TWO_UPDATES:=$(((UPDATES + 1) / 2))}" "${PRETRAIN_UPDATES:=$UPDATES}" "${SCHEDULE:=inverse_sqrt}"
[[ $SCHEDULE =~ ^(inverse_sqrt|linear)$ ]] || fail "SCHEDULE is inverse_sqrt or linear, not $SCHEDULE"
: "${CHECKPOINT:=best}"
[[ $CHECKPOINT =~ ^(best|last)$ ]] || fail "CHECKPOINT is best or last, not $CHECKPOINT"
TOTAL_UPDATES=$((UPDATES + STEP_TWO_UPDATES))

# Counted in tokens, a sentence's neighbours would leave room for fewer target tokens than the baseline has.
share_update "$BATCHES" --batch-size "$SENTENCES"
batching+=(${MAX_TOKENS:+--max-tokens "$MAX_TOKENS"})
usual=("${plugin[@]}" --optimizer adam --adam-betas '(0.9, 0.98)' --lr "$LR" --warmup-updates "$WARMUP"
  --label-smoothing 0.1 "${batching[@]}" --save-interval-updates "$SAVE_EVERY" --keep-interval-updates 1
  --no-epoch-checkpoints)

import_parent
if [ -n "${PARENT_IS_PUBLIC:-}" ]; then suffix=""; fi # It has its own size.
pipeline=(--vocab-size "$VOCAB_SIZE")
from_parent=()
from_pretrained=()
if [ -d "$PARENT" ]; then
  parent_pipeline "$PARENT"
  pipeline=("${PARENT_PIPELINE[@]}" --srcdict "$PARENT/dict.$SRC.txt" --tgtdict "$PARENT/dict.$TGT.txt")
  from_parent=(--init-from "$PARENT/model.pt" --init-parts all --init-dicts "$PARENT")
  if cmp -s "$PARENT/dict.$SRC.txt" "$PARENT/dict.$TGT.txt"; then MODEL_FLAGS=${MODEL_FLAGS:---share-all-embeddings}; fi
elif [ -n "$PARENT" ]; then
  pipeline=(--like "$PARENT")
  from_parent=(--init-from "$PARENT" --init-parts all)
fi
if [ -n "${LIKE:-}" ]; then pipeline=(--like "$LIKE"); fi

prepare_parallel() {
  local name tests=()
  for name in $TESTS; do tests+=("$name=$CORPUS/$name"); done
  # shellcheck disable=SC2086
  prepare "$DATA" -t "$TGT" --trainpref "$TRAIN" --validpref "valid=$CORPUS/$DEV" --testpref "${tests[@]}" \
    "${pipeline[@]}" $PREPARE_FLAGS
}

model_of() { echo "$WORK/$1/checkpoint_$CHECKPOINT.pt"; }

# updates N [TOTAL]: the flags of a run that ends at update N, of a schedule that ends at TOTAL.
updates() {
  if [ "$SCHEDULE" = linear ]; then
    echo --max-update "$1" --lr-scheduler polynomial_decay --total-num-update "${2:-$1}"
  else
    echo --max-update "$1" --lr-scheduler inverse_sqrt
  fi
}

# pretrain PARTS: pre-trains on MONO, and sets from_pretrained to the flags that take PARTS of the result.
pretrain() {
  local save_dir=$PRETRAINING/$SIDES${SHARED:+-shared}
  [ -n "$MONO" ] || fail "set MONO to the prefix of monolingual $SRC documents"
  prepare "$PRETRAINING/data" --only-source --trainpref "$MONO" --validpref "$DATA/raw/valid" --like "$DATA"
  logged fairseq-train "$PRETRAINING/data" --task context_prediction "${usual[@]}" $(updates "$PRETRAIN_UPDATES") \
    --arch "skip_thought_transformer$suffix" --context-sides "$SIDES" ${SHARED:+--share-context-encoder} \
    "${from_parent[@]}" --save-dir "$save_dir"
  from_pretrained=(--init-from "$save_dir/checkpoint_$CHECKPOINT.pt" --init-parts "$1")
}

# train_jointly NAME FLAGS...: both steps. The second goes on where the first ends, without the neighbours' decoders.
train_jointly() {
  logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$UPDATES" "$TOTAL_UPDATES") \
    --arch "joint_skip_thought_transformer$suffix" "${from_parent[@]}" "${@:2}" --save-dir "$WORK/$1-step1"
  logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
    --arch "sentence_transformer$suffix" --init-from "$WORK/$1-step1/checkpoint_last.pt" --keep-optimizer \
    --save-dir "$WORK/$1"
}

# evaluate NAME: writes WORK/NAME/SET.TGT for each test set, and prints the scores.
evaluate() {
  local name
  for name in ${SCORE_ON-$TESTS}; do
    translate "$DATA/raw/$name" "$WORK/$1/$name.$TGT" "$(model_of "$1")" --beam "$BEAM"
    score "$DATA/raw/$name" "$WORK/$1/$name.$TGT"
  done
}

# table TITLE LABEL=RUN...
table() {
  local row rows=()
  printf '\n%s\n\n' "$1"
  shift
  for row; do rows+=("${row%%=*}=$WORK/${row#*=}/{set}.$TGT"); done
  # shellcheck disable=SC2086
  run docnmt table "${rows[@]}" --ref "$DATA/raw/{set}.$TGT" --dev-sets valid --sets $TESTS --format "${FORMAT:-text}" \
    ${BLEU_FLAGS---bleu mteval-v11b --lowercase}
}
