#!/usr/bin/env bash
# The general model, then the last corpus.
source "$(dirname "$0")/settings.sh"
[ -n "$PARENT$GENERAL" ] || fail "set PARENT to a general model, or GENERAL to a corpus to train one on"

start_from_general
prepare_stage "$(basename "$last")" "$last/train"
logged fairseq-train "$last_data" "${usual[@]}" $(one_stage "$last_epochs") "${from[@]}" --save-dir "$WORK/two-stages"
evaluate two-stages "$last_data"
print_scores two-stages
