#!/usr/bin/env bash
# The general model, then the first in-domain corpus. This is the chain's first stage, and they share the run.
source "$(dirname "$0")/settings.sh"
[ -n "$PARENT$GENERAL" ] || fail "set PARENT to a general model, or GENERAL to a corpus to train one on"

train_stages 1
evaluate stage1 "$first_data"
print_scores stage1
