#!/usr/bin/env bash
# Every stage on every domain, and two cures for the last stage: replay, and interpolation with its parent.
source "$(dirname "$0")/settings.sh"

# on_every_domain NAME CHECKPOINT FLAGS...
on_every_domain() {
  local corpus
  for corpus in $GENERAL "${corpora[@]}"; do
    translate "$last_data/raw/$(domain "$corpus")" "$WORK/$1/$(domain "$corpus").$TGT" "$2" --beam "$BEAM" "${@:3}"
  done
}

WORK=$WORK "$HERE/chain.sh" --train-only
stages=($(seq -f stage%g "${#corpora[@]}"))
if [ "${#stages[@]}" -gt 1 ]; then continue_from "${stages[-2]}"; else start_from_general; fi
[ "${#from[@]}" -gt 0 ] || fail "forgetting needs an earlier stage: set PARENT or GENERAL, or list two CORPORA"

replay=()
for corpus in $GENERAL "${corpora[@]:0:${#corpora[@]}-1}"; do
  replay+=(--replay "$WORK/data/replay-$(basename "$corpus")")
  prepare "${replay[-1]}" -t "$TGT" --trainpref "$corpus/train" --max-words 80 --like "$last_data"
done
if [ "${#replay[@]}" -gt 0 ]; then
  logged fairseq-train "$last_data" "${usual[@]}" $(for_epochs "$last_epochs") "${from[@]}" "${replay[@]}" \
    --replay-share "$REPLAY_SHARE" --save-dir "$WORK/replay"
  on_every_domain replay "$WORK/replay/checkpoint_best.pt"
fi

adapted=$WORK/${stages[-1]}/checkpoint_best.pt interpolated=$WORK/interpolation/model.pt
unless_made "$interpolated" average "$adapted" "${from[1]}" -o "$interpolated" \
  --weights "$(awk -v weight="$PARENT_WEIGHT" 'BEGIN { print 1 - weight }')" "$PARENT_WEIGHT"
on_every_domain interpolation "$interpolated"

if [ -d "$PARENT" ]; then
  parent_pipeline "$PARENT"
  prepare "$WORK/data/parent" -t "$TGT" --validpref "$DEV" "${PARENT_PIPELINE[@]}" \
    --srcdict "$PARENT/dict.$SRC.txt" --tgtdict "$PARENT/dict.$TGT.txt"
  on_every_domain general "$PARENT/model.pt" --data "$WORK/data/parent"
elif [ -n "$PARENT$GENERAL" ]; then
  on_every_domain general "${PARENT:-$WORK/general/checkpoint_best.pt}"
fi
for name in "${stages[@]}"; do on_every_domain "$name" "$WORK/$name/checkpoint_best.pt"; done
tables forgetting
