#!/usr/bin/env bash
# The baseline: the last in-domain corpus alone, from scratch.
source "$(dirname "$0")/settings.sh"

prepare_stage "$(basename "$last")" "$last/train"
logged fairseq-train "$last_data" "${usual[@]}" $(one_stage "${ALONE_EPOCHS:-$last_epochs}") --save-dir "$WORK/alone"
evaluate alone "$last_data"
print_scores alone
