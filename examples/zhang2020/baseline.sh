#!/usr/bin/env bash
# The sentence-level Transformer, with as many updates as both steps of joint training.
source "$(dirname "$0")/settings.sh"

prepare_parallel
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
  --arch "sentence_transformer$suffix" "${from_parent[@]}" --save-dir "$WORK/baseline"
evaluate baseline
