#!/usr/bin/env bash
# The comparison of Zhang et al. (2020) with equal updates, equal tuning and several seeds.
# Arguments name the steps to run. The first comes before the others, and the last after them.
here=$(dirname "$0")
source "$here/../zhang2020/settings.sh"
if is_dry; then fail "each step here depends on the results of earlier ones. Give DRY_RUN to a script of the recipe."; fi
[ -n "$MONO" ] || fail "set MONO to the prefix of monolingual $SRC documents"
: "${CANDIDATES:=$SCHEDULE:$LR}" "${SEEDS:=1 2 3}" "${LONGER:=1}"
read -ra seeds <<<"$SEEDS"
export PRETRAINING SEED=${seeds[0]}

# recipe SCRIPT SCHEDULE:LR FOLDER
recipe() {
  mkdir -p "$WORK/$3"
  [ -L "$WORK/$3/data" ] || ln -s ../data "$WORK/$3/data"
  SCHEDULE=${2%:*} LR=${2#*:} WORK=$WORK/$3 "$here/../zhang2020/$1.sh" >&2
}

folder() { echo "${1/:/-}-seed$SEED"; }

# chosen RUN: the candidate under which that run has the lowest dev loss.
chosen() {
  local candidate validations
  for candidate in $CANDIDATES; do
    validations=$WORK/$(SEED=${seeds[0]} folder "$candidate")/$1/validations.jsonl
    [ -e "$validations" ] || fail "$validations is missing. Run the step \`tune\` first."
    echo "$(tail -n 1 "$validations" | json_field target_loss) $candidate"
  done | LC_ALL=C sort -g | awk 'NR == 1 { print $2 }'
}

# add_row NAME FOLDER/RUN: the run becomes WORK/rows/NAME, with its translations and its CXMI.
add_row() {
  mkdir -p "$WORK/rows"
  ln -sfn "../$2" "$WORK/rows/$1"
  evaluate "rows/$1" >&2
  if [ "$SEED" = "${seeds[0]}" ]; then
    save_json "$WORK/rows/$1/context.json" context "$(best "rows/$1")" --data "$DATA" --no-decode
  fi
}

tune() {
  local candidate
  for candidate in $CANDIDATES; do
    SCORE_ON="" recipe baseline "$candidate" "$(folder "$candidate")"
    SCORE_ON="" recipe joint "$candidate" "$(folder "$candidate")"
  done
}

repeat() {
  local SEED for_baseline for_joint
  for_baseline=$(chosen baseline)
  for_joint=$(chosen joint-both)
  for SEED in "${seeds[@]}"; do
    export SEED
    recipe baseline "$for_baseline" "$(folder "$for_baseline")"
    add_row "baseline.$SEED" "$(folder "$for_baseline")/baseline"
    recipe joint "$for_joint" "$(folder "$for_joint")"
    add_row "joint.$SEED" "$(folder "$for_joint")/joint-both"
  done
}

pretrained() {
  local setting name
  setting=$(chosen joint-both)
  add_row joint-step1 "$(folder "$setting")/joint-both-step1"
  for name in finetune:finetune-both pretrain_joint:pretrain-joint no_pretraining:no-pretraining explicit:explicit; do
    recipe "${name%:*}" "$setting" "$(folder "$setting")"
    add_row "${name#*:}" "$(folder "$setting")/${name#*:}"
  done
}

context() {
  local setting
  setting=$(chosen baseline)
  # The baseline of step one. Context attention goes on from it, and so has as many updates as the other rows.
  STEP_TWO_UPDATES=0 recipe baseline "$setting" short
  add_row baseline-step1 short/baseline
  BASELINE=$(best short/baseline) recipe context_attention "$setting" short
  add_row context-attention short/context-attention
  recipe concat "$setting" "$(folder "$setting")"
  add_row concat "$(folder "$setting")/concat"
  SCORE_ON="" recipe target_context "$setting" "$(folder "$setting")"
  add_row target-context "$(folder "$setting")/target-context"
}

# Where every row has to be short, the two main ones also get LONGER times the updates.
longer() {
  [ "$LONGER" -gt 1 ] || return 0
  local -x UPDATES=$((UPDATES * LONGER)) STEP_TWO_UPDATES=$((STEP_TWO_UPDATES * LONGER))
  local -x WARMUP=$((WARMUP * LONGER)) SAVE_EVERY=$((SAVE_EVERY * LONGER))
  local setting
  setting=$(chosen baseline)
  recipe baseline "$setting" longer
  add_row baseline-longer longer/baseline
  setting=$(chosen joint-both)
  recipe joint "$setting" longer
  add_row joint-longer longer/joint-both
}

# The dev set chooses among the baseline and combinations of the rows. Only the winner translates the test sets.
combine() {
  local name winner folder=$WORK/combinations sentence_models=("$WORK"/rows/{baseline,joint}.*/checkpoint_best.pt)
  local -A models=([baseline]=$(best "rows/baseline.$SEED"))
  mkdir -p "$folder"
  if [ -n "$PARENT" ]; then # Only runs with a common start can be averaged.
    unless_made "$folder/average.pt" average "${sentence_models[@]}" -o "$folder/average.pt"
    models[average]=$folder/average.pt
  fi
  models[ensemble]=${models[average]:-$(best "rows/joint.$SEED")}:$(best rows/finetune-both):$(best rows/explicit)
  for name in "${!models[@]}"; do translate "$DATA/raw/valid" "$folder/$name.valid" "${models[$name]}" --beam "$BEAM"; done
  score "$DATA/raw/valid" "$folder"/*.valid --json >"$folder/valid.json"
  winner=$(basename "$(json_field best_system <"$folder/valid.json")" .valid)
  for name in $TESTS; do translate "$DATA/raw/$name" "$folder/$winner.$name.$TGT" "${models[$winner]}" --beam "$BEAM"; done
}

steps="tune repeat pretrained context longer combine"
for step; do [[ " $steps " == *" $step "* ]] || fail "the steps are $steps, not $step"; done
prepare_parallel
for step in ${*:-$steps}; do "$step"; done
