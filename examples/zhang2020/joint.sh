#!/usr/bin/env bash
# Joint training (section 3.1): learn to translate and to predict the neighbours, then go on translating alone.
source "$(dirname "$0")/settings.sh"
name=joint-$SIDES

prepare_parallel
train "$name-step1" joint_skip_thought_transformer "$UPDATES" --context-sides "$SIDES" "${from_parent[@]}"
train "$name" sentence_transformer "$STEP_TWO_UPDATES" --init-from "$(best "$name-step1")"
evaluate "$name"
