#!/usr/bin/env bash
# Three rows of Zhang et al. (2020) at each seed, by that paper's recipes. Arguments name the rows to run.
source "$(dirname "$0")/../common.sh"
: "${WORK:=runs/zhang}" "${SEEDS:=1 2 3}" "${CORPUS:?set it to a folder that pick_books.py wrote}"
: "${UPDATES:=4000}" "${VOCAB_SIZE:=2000}"
rows="baseline joint finetune"
for row; do [[ " $rows " == *" $row "* ]] || fail "the rows are $rows, not $row"; done

export CORPUS MONO=$CORPUS/mono UPDATES VOCAB_SIZE SIZE=tiny SENTENCES=48 SCHEDULE=linear LR=3e-3 WARMUP=300 CHECKPOINT=last
export SAVE_EVERY=500 TRAIN_FLAGS="--save-interval 99 --validate-interval 99 --num-workers 0 $TRAIN_FLAGS"
export PREPARE_FLAGS="--joined-dictionary $PREPARE_FLAGS"
export MODEL_FLAGS="--encoder-embed-dim 128 --encoder-ffn-embed-dim 256 --encoder-attention-heads 2
  --decoder-attention-heads 2 --share-all-embeddings --dropout 0.2 $MODEL_FLAGS"
for seed in $SEEDS; do
  for row in ${*:-$rows}; do SEED=$seed WORK=$WORK/seed$seed "$EXAMPLES/zhang2020/$row.sh"; done
done
