#!/usr/bin/env bash
# The comparison of Khan et al. (2018), for docs/results.md. Arguments name the parts to run.
source "$(dirname "$0")/../khan2018/settings.sh"
if is_dry; then fail "each step here depends on the results of earlier ones. Give DRY_RUN to a script of the recipe."; fi

# Gives the next script the chain's length: in updates, or with annealing in epochs, which is what it counts.
match_chain() {
  local index length=0
  if [ "$ANNEAL_EPOCHS" != 0 ]; then
    for index in "${!corpora[@]}"; do length=$((length + $(stage_epochs "$index"))); done
    export EPOCHS=$length
  else
    "$HERE/chain.sh" --train-only
    for index in "${!corpora[@]}"; do
      length=$((length + $(tail -n 1 "$WORK/stage$((index + 1))/validations.jsonl" | json_field updates)))
    done
    export ONE_STAGE_UPDATES=$length
  fi
}

chain() {
  "$HERE/chain.sh" --last-stage
  local earlier=$((${#corpora[@]} - 1)) # Its score shows whether the last stage helps at all.
  if [ "$earlier" -gt 0 ]; then evaluate "stage$earlier" "$WORK/data/$(basename "${corpora[earlier - 1]}")"; fi
}
alone() { match_chain; "$HERE/alone.sh"; }
two_stages() { match_chain; "$HERE/two_stages.sh"; }
merged() {
  match_chain
  # So few updates fill too few of this corpus's epochs to leave checkpoints for an ensemble.
  TRAIN_FLAGS="${ONE_STAGE_UPDATES:+--save-interval-updates $(((ONE_STAGE_UPDATES + 3) / 4))} $TRAIN_FLAGS" "$HERE/merged.sh"
}
forgetting() {
  BEAM=${FORGETTING_BEAM:-$BEAM} "$HERE/forgetting.sh"
  evaluate replay "$last_data"
}

parts="chain alone two_stages merged forgetting"
for part; do [[ " $parts " == *" $part "* ]] || fail "the parts are $parts, not $part"; done
for part in ${*:-$parts}; do ("$part") >&2; done # Each keeps its variables to itself.
