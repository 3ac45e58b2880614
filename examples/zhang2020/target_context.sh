#!/usr/bin/env bash
# Beyond the paper: the previous source sentence and the previous output, and how much the model uses them.
source "$(dirname "$0")/settings.sh"

prepare_parallel
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
  --arch "sentence_transformer$suffix" --concat-source 1 --concat-target 1 "${from_parent[@]}" \
  --save-dir "$WORK/target-context"
evaluate target-context
if [ -n "${SCORE_ON-$TESTS}" ]; then run docnmt context "$(model_of target-context)" --data "$DATA"; fi
