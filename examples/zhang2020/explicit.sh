#!/usr/bin/env bash
# Explicit contextual integration (section 4.6). With MONO set, its neighbours' encoders are pre-trained.
source "$(dirname "$0")/settings.sh"

prepare_parallel
if [ -n "$MONO" ]; then pretrain all; fi
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$TOTAL_UPDATES") \
  --arch "explicit_context_transformer$suffix" --context-sides "$SIDES" "${from_parent[@]}" "${from_pretrained[@]}" \
  --save-dir "$WORK/explicit"
evaluate explicit
