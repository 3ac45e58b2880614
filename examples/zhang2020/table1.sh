#!/usr/bin/env bash
# Table 1: the baseline, and both methods with each choice of neighbours.
here=$(dirname "$0")
source "$here/settings.sh"
[ -n "$MONO" ] || fail "set MONO to the prefix of monolingual $SRC documents"
export WORK PRETRAINING SCORE_ON="valid $TESTS"

{
  "$here/baseline.sh"
  for sides in prev next both; do
    SIDES=$sides "$here/joint.sh"
    SIDES=$sides "$here/finetune.sh"
  done
  "$here/pretrain_joint.sh"
} >&2

table "Table 1. The two methods" Baseline=baseline \
  "Joint, Pre=joint-prev" "Joint, Next=joint-next" "Joint, Pre+Next=joint-both" \
  "Fine-tuning, Pre=finetune-prev" "Fine-tuning, Next=finetune-next" "Fine-tuning, Pre+Next=finetune-both" \
  "Pre-training for joint training=pretrain-joint"
