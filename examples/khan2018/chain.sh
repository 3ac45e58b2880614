#!/usr/bin/env bash
# The chain: the general model, then each of CORPORA in turn, then the best model of any stage.
# --train-only stops before any choice, and --last-stage after the paper's rows, which are those of the last stage.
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
if [ "${1:-}" = --last-stage ]; then
  print_scores "$stage"
  exit
fi

select_across_chain
chosen=$(json_field path "$WORK/chain/select.valid.json")
translate "$last_data/raw/test" "$WORK/chain/test.$TGT" "$chosen" --beam "$BEAM"
print_scores "$stage" "$WORK/chain/test.$TGT"
json_field reason "$WORK/chain/select.valid.json"
echo "--path $chosen"
