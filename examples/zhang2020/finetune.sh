#!/usr/bin/env bash
# Pre-training and fine-tuning (section 3.2). SHARED=1 pre-trains one encoder for both sides (Table 7).
source "$(dirname "$0")/settings.sh"
name=finetune-$SIDES${SHARED:+-shared}

prepare_parallel
pretrain all
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
  --arch "context_encoder_transformer$suffix" --context-sides "$SIDES" ${SHARED:+--share-context-encoder} \
  "${from_parent[@]}" "${from_pretrained[@]}" --save-dir "$WORK/$name"
evaluate "$name"
