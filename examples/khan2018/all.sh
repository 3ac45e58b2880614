#!/usr/bin/env bash
# The paper's experiments, Tables 1 to 6, the data of Figure 1, and the forgetting table.
source "$(dirname "$0")/settings.sh"
[ -n "$PARENT$GENERAL" ] || fail "set PARENT to a general model, or GENERAL to a corpus to train one on"

{
  "$HERE/alone.sh"
  "$HERE/chain.sh" --last-stage
  "$HERE/forgetting.sh"
  "$HERE/two_stages.sh"
  "$HERE/merged.sh"
  FROM_GENERAL=1 "$HERE/merged.sh"

  select_on stage1 "$first_data" all-dev
  for subset in valid all-dev; do
    translate "$first_data/raw/test" "$WORK/stage1/test.by-$subset.$TGT" \
      "$(json_field best_single "$WORK/stage1/select.$subset.json")" --beam "$BEAM"
  done

  shopt -s nullglob # A dry run has none.
  for checkpoint in "$WORK"/stage[0-9]*/checkpoint[0-9]*.pt; do
    translate "$last_data/raw/test" "${checkpoint%/*}/test.epoch$(basename "${checkpoint##*/checkpoint}" .pt).$TGT" "$checkpoint" --beam "$BEAM"
  done
} >&2
tables
