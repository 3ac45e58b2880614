#!/usr/bin/env bash
# Pre-training for joint training (section 4.4): the joint model starts from the pre-trained source embeddings.
source "$(dirname "$0")/settings.sh"

prepare_parallel
pretrain embeddings
train pretrain-joint-step1 joint_skip_thought_transformer "$UPDATES" "${from_parent[@]}" "${from_pretrained[@]}"
train pretrain-joint sentence_transformer "$STEP_TWO_UPDATES" --init-from "$(best pretrain-joint-step1)"
evaluate pretrain-joint
