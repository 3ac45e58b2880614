#!/usr/bin/env bash
# The fine-tuning model with its two extra encoders started at random (Table 9).
source "$(dirname "$0")/settings.sh"

prepare_parallel
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
  --arch "context_encoder_transformer$suffix" "${from_parent[@]}" --save-dir "$WORK/no-pretraining"
evaluate no-pretraining
