#!/usr/bin/env bash
# Explicit contextual integration (section 4.6). With MONO set, its neighbours' encoders are pre-trained.
source "$(dirname "$0")/settings.sh"

prepare_parallel
if [ -n "$MONO" ]; then pretrain all; fi
train explicit explicit_context_transformer "$TOTAL_UPDATES" --context-sides "$SIDES" \
  "${from_parent[@]}" "${from_pretrained[@]}"
evaluate explicit
