#!/usr/bin/env bash
# Beyond the paper: the previous source sentence and the previous output, and how much the model uses them.
source "$(dirname "$0")/settings.sh"

prepare_parallel
train target-context sentence_transformer "$TOTAL_UPDATES" --concat-source 1 --concat-target 1 "${from_parent[@]}"
evaluate target-context
if [ -n "${SCORE_ON-$TESTS}" ]; then docnmt context "$(best target-context)" --data "$DATA"; fi
