#!/usr/bin/env bash
# The chain: the general model, then each of CORPORA in turn, then the best model of any stage.
# --train-only stops before any choice, and --last-stage after the paper's rows, which are those of the last stage.
source "$(dirname "$0")/settings.sh"

stage=stage${#corpora[@]}
train_stages "${#corpora[@]}"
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
