#!/usr/bin/env bash
# The chain: the general model, then each of CORPORA in turn, then the best ensemble of the last stage.
source "$(dirname "$0")/settings.sh"

start_from_general
for index in "${!corpora[@]}"; do
  name=$(basename "${corpora[index]}") stage=stage$((index + 1))
  prepare_stage "$name" "${corpora[index]}/train"
  logged fairseq-train "$WORK/data/$name" "${usual[@]}" $(for_epochs "$(stage_epochs "$index")") "${from[@]}" \
    --save-dir "$WORK/$stage"
  continue_from "$stage"
done
if [ "${1:-}" = --train-only ]; then exit; fi

evaluate "$stage" "$last_data"
print_scores "$stage"
echo "--path $(json_field path "$WORK/$stage/select.valid.json")"
