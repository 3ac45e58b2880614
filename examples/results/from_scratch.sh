#!/usr/bin/env bash
# One run of Zhang et al. (2020) from scratch, until the dev loss stops falling, on a CORPUS that pick_books.py wrote.
# Every row ends with the same few epochs at a falling rate, which for joint training are the paper's step two.
source "$(dirname "$0")/../common.sh"
rows="baseline joint scattered finetune pretrain-joint no-pretraining" row=${1:-}
[[ -n $row && " $rows " == *" $row "* ]] || fail "name one of the rows: $rows"
[ -n "${CORPUS:-}" ] || fail "set CORPUS to a folder that pick_books.py wrote"
: "${WORK:=runs/from-scratch}" "${DROPOUT:=0.1}" "${WEIGHTS:=0.5,0.3}" "${VOCAB_SIZE:=2000}" "${BEAM:=4}"
: "${PATIENCE:=3}" "${MAX_EPOCHS:=100}" "${LAST_UPDATES:=600}" "${PRETRAIN_EPOCHS:=10}"

data=$WORK/data train_data=$WORK/data first=sentence_transformer last=sentence_transformer weights="" from=()
case $row in
  joint | scattered | pretrain-joint) first=joint_skip_thought_transformer weights=$WEIGHTS ;;
  finetune | no-pretraining) first=context_encoder_transformer last=context_encoder_transformer ;;
esac
run=$WORK/$row/dropout-$DROPOUT${weights:+-weights-${weights/,/-}}-seed-$SEED

# Batches are counted in sentences. In tokens, an example with its neighbours would make a joint update the smaller.
usual=("${plugin[@]}" --encoder-embed-dim 128 --encoder-ffn-embed-dim 256 --encoder-attention-heads 2
  --decoder-attention-heads 2 --share-all-embeddings --dropout "$DROPOUT" --label-smoothing 0.1 --optimizer adam
  --adam-betas '(0.9, 0.98)' --batch-size 48 --distributed-world-size 1 --num-workers 0 --no-epoch-checkpoints)
until_converged=(--lr 4e-3 --lr-scheduler inverse_sqrt --warmup-updates 300 --patience "$PATIENCE")

prepare "$data" -t "$TGT" --trainpref "$CORPUS/train" --validpref "$CORPUS/valid" --testpref "$CORPUS/test" \
  --vocab-size "$VOCAB_SIZE" --joined-dictionary --keep-held-out
case $row in
  scattered)
    train_data=$WORK/scattered-data
    prepare "$train_data" -t "$TGT" --trainpref "$CORPUS/scattered" --validpref "$CORPUS/valid" --like "$data" \
      --keep-held-out
    ;;
  finetune | pretrain-joint)
    pretraining=$WORK/pretraining-dropout-$DROPOUT-seed-$SEED parts=all
    if [ "$row" = pretrain-joint ]; then parts=embeddings; fi
    prepare "$WORK/mono-data" --only-source --trainpref "$CORPUS/mono" --validpref "$CORPUS/valid" --like "$data" \
      --keep-held-out
    logged fairseq-train "$WORK/mono-data" --task context_prediction --arch skip_thought_transformer_tiny "${usual[@]}" \
      "${until_converged[@]}" --max-epoch "$PRETRAIN_EPOCHS" --save-dir "$pretraining"
    from=(--init-from "$pretraining/checkpoint_best.pt" --init-parts "$parts")
    ;;
esac

logged fairseq-train "$train_data" --task document_translation --arch "${first}_tiny" "${usual[@]}" "${from[@]}" \
  ${weights:+--prev-weight "${weights%,*}" --next-weight "${weights#*,}"} \
  "${until_converged[@]}" --max-epoch "$MAX_EPOCHS" --save-dir "$run/first"
logged fairseq-train "$data" --task document_translation --arch "${last}_tiny" "${usual[@]}" \
  --init-from "$run/first/checkpoint_best.pt" --lr 7e-4 --lr-scheduler polynomial_decay \
  --warmup-updates $((LAST_UPDATES / 20)) --total-num-update "$LAST_UPDATES" --max-update "$LAST_UPDATES" \
  --save-dir "$run/last"

translate "$data/raw/test" "$run/test.$TGT" "$run/last/checkpoint_best.pt" --beam "$BEAM"
score "$data/raw/test" "$run/test.$TGT"
