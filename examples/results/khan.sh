#!/usr/bin/env bash
# The comparison of Khan et al. (2018), for docs/results.md. Every experiment gets as many updates as the chain has.
source "$(dirname "$0")/../khan2018/settings.sh"
if is_dry; then fail "each step here depends on the results of earlier ones. Give DRY_RUN to a script of the recipe."; fi

"$HERE/chain.sh" >&2
export ONE_STAGE_UPDATES=0
for stage in "$WORK"/stage[0-9]*; do
  ONE_STAGE_UPDATES=$((ONE_STAGE_UPDATES + $(tail -n 1 "$stage/validations.jsonl" | json_field updates)))
done

{
  "$HERE/alone.sh"
  "$HERE/two_stages.sh"
  # Its epochs are too long to leave enough checkpoints for an ensemble.
  TRAIN_FLAGS="--save-interval-updates $(((ONE_STAGE_UPDATES + 3) / 4)) $TRAIN_FLAGS" "$HERE/merged.sh"
  BEAM=${FORGETTING_BEAM:-$BEAM} "$HERE/forgetting.sh"
  evaluate replay "$last_data"
} >&2
