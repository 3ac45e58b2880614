#!/usr/bin/env bash
# Pre-training for joint training (section 4.4): the joint model starts from the pre-trained source embeddings.
source "$(dirname "$0")/settings.sh"

prepare_parallel
pretrain embeddings
train_jointly pretrain-joint "${from_pretrained[@]}"
evaluate pretrain-joint
