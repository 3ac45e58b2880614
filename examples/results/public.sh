#!/usr/bin/env bash
# A public model through each of CORPORA, then selection, the tuned average and the window, for docs/results.md.
# Arguments name the steps to run.
source "$(dirname "$0")/../common.sh"
[ -n "$PARENT" ] && [ -n "${CORPORA:-}" ] && [ -n "${GENERAL:-}" ] ||
  fail "set PARENT to a public model, CORPORA to the in-domain folders, and GENERAL to a folder of the old domain"
: "${WORK:=runs/public}" "${UPDATES:=200 300}" "${BEAM:=4}" "${DEV_BEAM:=1}" "${MAX_DROP:=1}"
read -ra corpora <<<"$CORPORA"
read -ra updates <<<"$UPDATES"
last=${corpora[-1]} last_stage=$WORK/stage${#corpora[@]}
share_update 1 1500
import_parent

adapt() {
  local index stage length saving parent=$PARENT
  for index in "${!corpora[@]}"; do
    stage=$WORK/stage$((index + 1)) length=${updates[index]:-${updates[-1]}} saving=(--disable-validation)
    if [ "$stage" = "$last_stage" ]; then saving=(--save-interval-updates $(((length + 2) / 3))); fi
    prepare "$stage-data" -t "$TGT" --like "$parent" --trainpref "${corpora[index]}/train" --validpref "$last/valid"
    logged fairseq-train "$stage-data" "${plugin[@]}" --task document_translation --arch sentence_transformer \
      --init-from "$parent" --lora-rank 16 --optimizer adam --lr 2e-3 --dropout 0 --lr-scheduler polynomial_decay \
      --warmup-updates $((length / 15)) --total-num-update "$length" --max-update "$length" "${batching[@]}" \
      "${saving[@]}" --no-epoch-checkpoints --save-dir "$stage"
    parent=$stage/checkpoint_last.pt
  done
}

# add_row NAME CHECKPOINTS FLAGS...: translates the test sets of the new and the old domain.
add_row() {
  translate "$last/test" "$WORK/rows/$1/new.$TGT" "$2" --beam "$BEAM" "${@:3}"
  translate "$GENERAL/test" "$WORK/rows/$1/old.$TGT" "$2" --beam "$BEAM" "${@:3}"
}

# same_row NAME EARLIER: for a step that kept the model as it was.
same_row() { mkdir -p "$WORK/rows/$1" && cp "$WORK/rows/$2"/{new,old}."$TGT" "$WORK/rows/$1"; }

imported() { add_row imported "$PARENT"; }

stages() {
  local number
  for number in $(seq "${#corpora[@]}"); do add_row "stage$number" "$WORK/stage$number/checkpoint_last.pt"; done
}

# The row is the last stage's own best, which the next step mixes with the parent.
selected() {
  local path
  # shellcheck disable=SC2086
  save_json "$WORK/select.json" select "$last_stage" --data "$last_stage-data" --last 2 --max-size 2 --beam "$DEV_BEAM" \
    --no-parent --highest-bleu --straight-quotes $TRANSLATE_FLAGS
  path=$(json_field path "$WORK/select.json")
  if cmp -s "$path" "$last_stage/checkpoint_last.pt"; then
    same_row selected "$(basename "$last_stage")"
  else
    add_row selected "$path"
  fi
}

averaged() {
  local child
  child=$(json_field path "$WORK/select.json")
  if [[ $child == *.pt:* ]]; then # Only one model can be mixed with the parent.
    unless_made "$WORK/child.pt" average "$child" -o "$WORK/child.pt"
    child=$WORK/child.pt
  fi
  # shellcheck disable=SC2086
  save_json "$WORK/average.json" average "$child" "$PARENT" --tune "$last_stage-data" --keep "$GENERAL/valid" \
    --max-drop "$MAX_DROP" --beam "$DEV_BEAM" --straight-quotes $TRANSLATE_FLAGS -o "$WORK/tuned.pt"
  if [ "$child" != "$WORK/child.pt" ] && [ "$(json_field childs_share "$WORK/average.json")" = 1 ]; then
    same_row averaged selected
  else
    add_row averaged "$WORK/tuned.pt"
  fi
}

window() { add_row window "$WORK/tuned.pt" --context-window 1; }

# Of the rows that there are so far, each tested against the imported model.
scores() {
  local side row outputs
  for side in "new:$last" "old:$GENERAL"; do
    outputs=()
    for row in "$WORK"/rows/{imported,stage*,selected,averaged,window}/"${side%%:*}.$TGT"; do
      if [ -e "$row" ]; then outputs+=("$row"); fi
    done
    is_dry || [ ${#outputs[@]} -gt 0 ] || fail "$WORK has no row to score. Run a step such as imported or stages first."
    score "${side#*:}/test" "${outputs[@]}" --straight-quotes
    if ! is_dry; then score "${side#*:}/test" "${outputs[@]}" --straight-quotes --json >"$WORK/${side%%:*}.json"; fi
  done
}

steps="adapt imported stages selected averaged window scores"
for step; do [[ " $steps " == *" $step "* ]] || fail "the steps are $steps, not $step"; done
for step in ${*:-$steps}; do "$step"; done
