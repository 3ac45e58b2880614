#!/usr/bin/env bash
# Tiedemann and Scherrer (2017): the previous source sentence goes before the current one.
source "$(dirname "$0")/settings.sh"

prepare_parallel
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
  --arch "sentence_transformer$suffix" --concat-source 1 "${from_parent[@]}" --save-dir "$WORK/concat"
evaluate concat
