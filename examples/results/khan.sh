#!/usr/bin/env bash
# The comparison of Khan et al. (2018), for docs/results.md. Arguments name the parts to run.
source "$(dirname "$0")/../khan2018/settings.sh"
if is_dry; then fail "each step here depends on the results of earlier ones. Give DRY_RUN to a script of the recipe."; fi
# The general model is shared, so it must not follow the length of the experiment that asks for it.
export GENERAL_EPOCHS=${GENERAL_EPOCHS:-${epochs[0]}}

# as_long_as_chain SCRIPT [EPOCHS]: in updates. Annealing counts in epochs, so then in those, or in EPOCHS if given.
as_long_as_chain() {
  local index length=0 saving=""
  if [ "$ANNEAL_EPOCHS" != 0 ]; then
    for index in "${!corpora[@]}"; do length=$((length + ${epochs[index]:-$last_epochs})); done
    EPOCHS=${2:-$length} "$HERE/$1"
    return
  fi
  "$HERE/chain.sh" --train-only
  for index in "${!corpora[@]}"; do
    length=$((length + $(tail -n 1 "$WORK/stage$((index + 1))/validations.jsonl" | json_field updates)))
  done
  # The merged corpus's epochs are too long to leave enough checkpoints for an ensemble.
  if [ "$1" = merged.sh ]; then saving="--save-interval-updates $(((length + 3) / 4))"; fi
  ONE_STAGE_UPDATES=$length TRAIN_FLAGS="$saving $TRAIN_FLAGS" "$HERE/$1"
}

chain() { "$HERE/chain.sh"; }
alone() { as_long_as_chain alone.sh "${ALONE_EPOCHS:-}"; }
two_stages() { as_long_as_chain two_stages.sh; }
merged() { as_long_as_chain merged.sh "${MERGED_EPOCHS:-}"; }
forgetting() {
  BEAM=${FORGETTING_BEAM:-$BEAM} "$HERE/forgetting.sh"
  evaluate replay "$last_data"
}

parts="chain alone two_stages merged forgetting"
for part; do [[ " $parts " == *" $part "* ]] || fail "the parts are $parts, not $part"; done
for part in ${*:-$parts}; do "$part" >&2; done
