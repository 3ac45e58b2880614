#!/usr/bin/env bash
# Zhang et al. (2018): the baseline stays frozen while context attention learns. BASELINE names another sentence model.
source "$(dirname "$0")/settings.sh"
name=${NAME:-context-attention}

prepare_parallel
if [ -z "${BASELINE:-}" ]; then train baseline sentence_transformer "$TOTAL_UPDATES" "${from_parent[@]}"; fi
train "$name" context_attention_transformer "$STEP_TWO_UPDATES" --init-from "${BASELINE:-$(best baseline)}" \
  --freeze-inherited
evaluate "$name"
