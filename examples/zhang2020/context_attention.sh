#!/usr/bin/env bash
# Zhang et al. (2018): the baseline stays frozen while context attention learns. BASELINE names another sentence model.
source "$(dirname "$0")/settings.sh"
name=${NAME:-context-attention}

prepare_parallel
if [ -z "${BASELINE:-}" ]; then SCORE_ON="" WORK=$WORK "$(dirname "$0")/baseline.sh"; fi
logged fairseq-train "$DATA" --task document_translation "${usual[@]}" $(updates "$STEP_TWO_UPDATES") \
  --arch "context_attention_transformer$suffix" --init-from "${BASELINE:-$(model_of baseline)}" --freeze-inherited \
  --save-dir "$WORK/$name"
evaluate "$name"
