#!/usr/bin/env bash
# A public model on one domain: as it comes, with a memory, adapted, and with both. Every command keeps its defaults.
source "$(dirname "$0")/../common.sh"
: "${PARENT:?set it to a public model}" "${CORPUS:?set it to the folder of a domain}"
: "${WORK:=runs/public/$(basename "$CORPUS")}" "${MINUTES:=15}"
import_parent

unless_made "$WORK/adapted.pt" adapt "$PARENT" --corpus "$CORPUS/train" --dev "$CORPUS/valid" --minutes "$MINUTES" \
  -o "$WORK/adapted.pt"
row() {
  # shellcheck disable=SC2086
  unless_made "$WORK/$1.$TGT" translate "${@:2}" -i "$CORPUS/test.$SRC" --docids "$CORPUS/test.docids" \
    -o "$WORK/$1.$TGT" $TRANSLATE_FLAGS
}
row imported "$PARENT"
row memory "$PARENT" --memory "$CORPUS/train"
row adapted "$WORK/adapted.pt"
row both "$WORK/adapted.pt" --memory "$CORPUS/train"
is_dry || score "$CORPUS/test" "$WORK"/{imported,memory,adapted,both}."$TGT" --straight-quotes --json >"$WORK/scores.json"
