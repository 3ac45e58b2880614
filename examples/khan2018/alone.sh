#!/usr/bin/env bash
# The baseline: the first in-domain corpus alone, from scratch.
source "$(dirname "$0")/settings.sh"

prepare_stage "$first_data" "$first/train"
logged fairseq-train "$first_data" "${usual[@]}" $(one_stage "${ALONE_EPOCHS:-$(stage_epochs 0)}") --save-dir "$WORK/alone"
evaluate alone "$first_data"
print_scores alone
