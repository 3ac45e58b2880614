#!/usr/bin/env bash
# The baseline: the last in-domain corpus alone, from scratch.
source "$(dirname "$0")/settings.sh"

from=()
prepare_stage "$(basename "$last")" "$last/train"
train_stage alone "$(basename "$last")" "${ALONE_EPOCHS:-$last_epochs}"
evaluate alone "$last_data"
score "$last_data/raw/test" "$WORK"/alone/test.{,ensemble.}"$TGT"
