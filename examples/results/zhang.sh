#!/usr/bin/env bash
# Three rows of Zhang et al. (2020) at each seed, by that paper's recipes. Arguments name the rows to run.
source "$(dirname "$0")/../common.sh"
: "${SIZE:=tiny}" "${WORK:=runs/zhang/$SIZE}" "${SEEDS:=1 2 3}" "${CORPUS:?set it to a corpus; README.md says which}"
rows="baseline joint finetune"
for row; do [[ " $rows " == *" $row "* ]] || fail "the rows are $rows, not $row"; done

case $SIZE in
  tiny) # For a core, and the corpus that pick_books.py cuts.
    : "${UPDATES:=4000}" "${VOCAB_SIZE:=2000}"
    export MONO=$CORPUS/mono SENTENCES=48 LR=3e-3 WARMUP=300 SAVE_EVERY=500 TRAIN_FLAGS="--num-workers 0 $TRAIN_FLAGS"
    MODEL_FLAGS="--encoder-embed-dim 128 --encoder-ffn-embed-dim 256 --encoder-attention-heads 2
      --decoder-attention-heads 2 --dropout 0.2 $MODEL_FLAGS" ;;
  small) # For a GPU, and a whole corpus.
    : "${UPDATES:=2800}" "${VOCAB_SIZE:=8000}"
    export MONO=$CORPUS/train SENTENCES=256 LR=2e-3 WARMUP=400 SAVE_EVERY=1400 TRAIN_FLAGS="--autocast-bf16 $TRAIN_FLAGS"
    MODEL_FLAGS="--dropout 0.1 $MODEL_FLAGS" ;;
  *) fail "SIZE is tiny or small, not $SIZE" ;;
esac
export CORPUS SIZE UPDATES VOCAB_SIZE SCHEDULE=linear CHECKPOINT=last PREPARE_FLAGS="--joined-dictionary $PREPARE_FLAGS"
export MODEL_FLAGS="--share-all-embeddings $MODEL_FLAGS" TRAIN_FLAGS="--save-interval 99 --validate-interval 99 $TRAIN_FLAGS"
for seed in $SEEDS; do
  for row in ${*:-$rows}; do SEED=$seed WORK=$WORK/seed$seed "$EXAMPLES/zhang2020/$row.sh"; done
done
