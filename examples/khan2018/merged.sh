#!/usr/bin/env bash
# The in-domain corpora as one, from scratch. With FROM_GENERAL=1 it starts from the general model, as the chain does.
source "$(dirname "$0")/settings.sh"

name=merged-alone from=()
if [ -n "${FROM_GENERAL:-}" ]; then
  name=merged
  start_from_general
fi
prepare_stage "$WORK/data/merged" "${corpora[@]/%//train}"
logged fairseq-train "$WORK/data/merged" "${usual[@]}" $(one_stage "${MERGED_EPOCHS:-$last_epochs}") "${from[@]}" \
  --save-dir "$WORK/$name"
evaluate "$name" "$WORK/data/merged"
print_scores "$name"
