#!/usr/bin/env bash
# Every row of Tables 1 to 9, and then the tables. LARGE_CORPUS adds the rows of the corpus without boundaries.
here=$(dirname "$0")
source "$here/settings.sh"
[ -n "$MONO" ] || fail "set MONO to the prefix of monolingual $SRC documents"
export WORK PRETRAINING SCORE_ON="valid $TESTS"
large=$WORK/large

"$here/table1.sh"
{
  for method in explicit concat context_attention embeddings no_pretraining target_context; do
    "$here/$method.sh"
  done
  SHARED=1 "$here/finetune.sh"
  evaluate joint-both-step1
  evaluate pretrain-joint-step1
  if [ -n "${LARGE_CORPUS:-}" ]; then
    (
      export TRAIN=$LARGE_CORPUS/train LIKE=$DATA WORK=$large
      "$here/baseline.sh"
      "$here/embeddings.sh"
      for sides in prev next both; do SIDES=$sides "$here/finetune.sh"; done
    )
    NAME=large/context-attention BASELINE=$large/baseline/checkpoint_best.pt "$here/context_attention.sh"
  fi
} >&2

parameters() { run docnmt inspect "$(model_of "$1")" | sed -n '1s/.*, \(.*\) parameters/\1/p'; }

table "Table 3. The two steps of joint training" Baseline=baseline \
  "Joint, step 1=joint-both-step1" "Joint, step 2=joint-both" \
  "PT + JT, step 1=pretrain-joint-step1" "PT + JT, step 2=pretrain-joint"
table "Table 4. Explicit context" Baseline=baseline "Joint training=joint-both" "Explicit integration=explicit"
table "Table 5. Other document-level methods" Baseline=baseline "Tiedemann and Scherrer (2017)=concat" \
  "Zhang et al. (2018)=context-attention" "Pre-training for joint training=pretrain-joint" \
  "Source and target context=target-context"
table "Table 6. Both methods on $SRC-$TGT" Baseline=baseline "Joint training=joint-both" "Fine-tuning=finetune-both"
table "Table 7. One pre-trained encoder or two" Baseline=baseline "Single shared encoder=finetune-both-shared" \
  "Two encoders=finetune-both"
table "Table 8. What is pre-trained" Baseline=baseline "Input embedding=embeddings" "Pre+Next+Input embedding=finetune-both"
table "Table 9. Parameters" "Baseline ($(parameters baseline))=baseline" \
  "Joint training ($(parameters joint-both))=joint-both" "Fine-tuning ($(parameters finetune-both))=finetune-both" \
  "No pre-training ($(parameters no-pretraining))=no-pretraining"
if [ -n "${LARGE_CORPUS:-}" ]; then
  table "Table 2, and the large corpus in Tables 5 and 8" Baseline=large/baseline \
    Pre=large/finetune-prev Next=large/finetune-next Pre+Next=large/finetune-both \
    "Zhang et al. (2018)=large/context-attention" "Input embedding=large/embeddings"
fi
