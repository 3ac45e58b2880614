#!/usr/bin/env bash
# The baseline: the last in-domain corpus alone, from scratch.
source "$(dirname "$0")/settings.sh"

from=()
prepare_stage "$(basename "$last")" "$last/train"
train_one_stage alone "$(basename "$last")" "${ALONE_EPOCHS:-$last_epochs}"
evaluate alone "$last_data"
print_scores alone
