#!/usr/bin/env bash
# Pre-training for joint training (section 4.4): the joint model starts from the pre-trained source embeddings.
source "$(dirname "$0")/settings.sh"

prepare_parallel
pretrain embeddings
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$UPDATES") \
  --arch "joint_skip_thought_transformer$suffix" "${from_parent[@]}" "${from_pretrained[@]}" \
  --save-dir "$WORK/pretrain-joint-step1"
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$STEP_TWO_UPDATES") \
  --arch "sentence_transformer$suffix" --init-from "$(best pretrain-joint-step1)" --save-dir "$WORK/pretrain-joint"
evaluate pretrain-joint
