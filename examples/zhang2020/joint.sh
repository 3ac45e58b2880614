#!/usr/bin/env bash
# Joint training (section 3.1): learn to translate and to predict the neighbours, then go on translating alone.
source "$(dirname "$0")/settings.sh"
name=joint-$SIDES

prepare_parallel
train_jointly "$name" --context-sides "$SIDES"
evaluate "$name"
