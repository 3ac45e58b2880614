#!/usr/bin/env bash
# Joint training (section 3.1): learn to translate and to predict the neighbours, then go on translating alone.
source "$(dirname "$0")/settings.sh"
name=joint-$SIDES

prepare_parallel
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$UPDATES") \
  --arch "joint_skip_thought_transformer$suffix" --context-sides "$SIDES" "${from_parent[@]}" \
  --save-dir "$WORK/$name-step1"
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$STEP_TWO_UPDATES") \
  --arch "sentence_transformer$suffix" --init-from "$(best "$name-step1")" --save-dir "$WORK/$name"
evaluate "$name"
