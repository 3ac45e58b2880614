#!/usr/bin/env bash
# The sentence-level Transformer, with as many updates as both steps of joint training.
source "$(dirname "$0")/settings.sh"

prepare_parallel
train baseline sentence_transformer "$TOTAL_UPDATES" "${from_parent[@]}"
evaluate baseline
