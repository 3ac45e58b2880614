#!/usr/bin/env bash
# The baseline with the pre-trained source embeddings alone (Table 8).
source "$(dirname "$0")/settings.sh"

prepare_parallel
pretrain embeddings
train embeddings sentence_transformer "$TOTAL_UPDATES" "${from_parent[@]}" "${from_pretrained[@]}"
evaluate embeddings
