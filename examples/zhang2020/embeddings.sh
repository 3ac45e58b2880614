#!/usr/bin/env bash
# The baseline with the pre-trained source embeddings alone (Table 8).
source "$(dirname "$0")/settings.sh"

prepare_parallel
pretrain embeddings
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
  --arch "sentence_transformer$suffix" "${from_parent[@]}" "${from_pretrained[@]}" --save-dir "$WORK/embeddings"
evaluate embeddings
