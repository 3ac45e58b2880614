#!/usr/bin/env bash
# The general model, then the last corpus.
source "$(dirname "$0")/settings.sh"
[ -n "$PARENT$GENERAL" ] || fail "set PARENT to a general model, or GENERAL to a corpus to train one on"

start_from_general
prepare_stage "$(basename "$last")" "$last/train"
train_one_stage two-stages "$(basename "$last")" "$last_epochs"
evaluate two-stages "$last_data"
print_scores two-stages
