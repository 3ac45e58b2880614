#!/usr/bin/env bash
# The fine-tuning model with its two extra encoders started at random (Table 9).
source "$(dirname "$0")/settings.sh"

prepare_parallel
train no-pretraining context_encoder_transformer "$TOTAL_UPDATES" "${from_parent[@]}"
evaluate no-pretraining
