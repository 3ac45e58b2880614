# What the recipes share. Every step skips or resumes its finished work, so a recipe can be run again.
set -euo pipefail

: "${SRC:=en}" "${TGT:=fr}" "${SEED:=1}" "${PREPARE_FLAGS:=}" "${MODEL_FLAGS:=}" "${TRAIN_FLAGS:=}" "${TRANSLATE_FLAGS:=}"
: "${PARENT:=}" "${DRY_RUN:=0}"

fail() { echo "error: $*" >&2; exit 1; }

command -v docnmt >/dev/null || fail "docnmt is not on the PATH. Activate the environment that has it, as in \`source .venv/bin/activate\`."
EXAMPLES=$(dirname "${BASH_SOURCE[0]}") USER_DIR=$(docnmt user-dir)

is_dry() { [ "$DRY_RUN" != 0 ]; }
# A dry run prints to the first script's output, wherever the steps send theirs.
if is_dry && [ -z "${DRY_RUN_STARTED:-}" ]; then exec 9>&1 >/dev/null; export DRY_RUN_STARTED=1; fi

# run COMMAND...: shows it and runs it. A dry run only shows it.
run() {
  if is_dry; then { printf '%q ' "$@"; echo; } >&9; return; fi
  { printf '$'; printf ' %q' "$@"; echo; } >&2
  "$@"
}

# fingerprint WORDS...: of the words, and of the content of each file, prefix, data folder or run that they name.
fingerprint() {
  local word name names file words=() files=(/dev/null)
  for word; do
    names=()
    if [[ $word == *[=:,]* ]]; then IFS='=:,' read -ra names <<<"$word"; fi
    for name in "$word" "${names[@]}"; do
      for file in "$name" "$name"{[.-]{"$SRC","$TGT",docids,docs,src,ref,xml,tmx,tsv,csv,jsonl,xlsx}*,/{checkpoint*.pt,dict.*,raw/*}}; do
        if [ -f "$file" ]; then files+=("$file"); fi
      done
    done
    word=${word/=*\//=}
    words+=("${word##*/}") # Where a file lies does not matter.
  done
  { printf '%s\n' "${words[@]}"; cat -- "${files[@]}"; } | cksum
}

# unless_made OUTPUT WORDS...: runs `docnmt WORDS`, unless OUTPUT was made by the same words from the same content.
# With STDOUT=1 the command's output is what is kept.
unless_made() {
  local output=$1 word inputs=() stamp made
  shift
  if is_dry; then run docnmt "$@"; return; fi
  for word; do [ "$word" = "$output" ] || inputs+=("$word"); done
  stamp=$(dirname "$output")/.$(basename "$output").made-from made=$(fingerprint "${inputs[@]}")
  if [ "$1" = prepare ]; then stamp=$output/.made-from; fi # A folder may be reached through links.
  if [ -e "$output" ] && [ -e "$stamp" ] && [ "$(<"$stamp")" = "$made" ]; then return; fi
  rm -f "$stamp"
  if [ -n "${STDOUT:-}" ]; then
    run docnmt "$@" >"$output.partial"
    mv "$output.partial" "$output"
  else
    run docnmt "$@" >&2
  fi
  echo "$made" >"$stamp"
}

# prepare DIR FLAGS...
prepare() { unless_made "$1" prepare -s "$SRC" --destdir "$@"; }

plugin=(--user-dir "$USER_DIR" --criterion multi_decoder_cross_entropy --seed "$SEED" --ignore-unused-valid-subsets)

# logged fairseq-train FLAGS... --save-dir DIR: adds the user's flags, and keeps the log in DIR. fairseq-train itself
# resumes, and stops at once if the run has ended.
logged() {
  local log=/dev/null
  if ! is_dry; then mkdir -p "${!#}" && log=${!#}/train.log; fi
  # shellcheck disable=SC2086
  run "$@" --log-format simple $MODEL_FLAGS $TRAIN_FLAGS >>"$log"
}

: "${GPUS:=$(command -v nvidia-smi >/dev/null && python3 -c 'import torch; print(torch.cuda.device_count())' || echo 0)}"
export GPUS

# share_update BATCHES FLAG SIZE: sets `batching` to the flags of an update of that size, however many GPUs share it.
share_update() {
  local devices=$((GPUS > 0 ? GPUS : 1))
  local turns=$((($1 + devices - 1) / devices))
  batching=("$2" $((($1 * $3 + devices * turns / 2) / (devices * turns))) --update-freq "$turns")
}

# If PARENT is a public model's name or a Hugging Face folder, it becomes the imported checkpoint.
import_parent() {
  if [ -z "$PARENT" ] || [ -n "${PARENT_IS_PUBLIC:-}" ]; then return; fi
  if [ -e "$PARENT/config.json" ] || [[ ! -e $PARENT && $PARENT != *.pt ]]; then
    unless_made "$WORK/parent.pt" import "$PARENT" -s "$SRC" -t "$TGT" -o "$WORK/parent.pt"
    export PARENT=$WORK/parent.pt PARENT_IS_PUBLIC=1
  fi
}

# translate PREFIX OUTPUT CHECKPOINTS FLAGS...: CHECKPOINTS may be A.pt:B.pt. A paper's table judges the model alone.
translate() {
  local prefix=$1 output=$2 checkpoints=$3 docids=()
  shift 3
  if [ -e "$prefix.docids" ]; then docids=(--docids "$prefix.docids"); fi
  # shellcheck disable=SC2086
  unless_made "$output" translate "$checkpoints" -i "$prefix.$SRC" -o "$output" "${docids[@]}" --bare "$@" $TRANSLATE_FLAGS
}

# score PREFIX HYPOTHESES... FLAGS...: against PREFIX.TGT and any PREFIX.TGT.1, PREFIX.TGT.2, ...
score() {
  local prefix=$1 flags=(--ref "$1.$TGT") file
  shift
  for file in "$prefix.$TGT".[0-9]*; do if [ -e "$file" ]; then flags+=("$file"); fi; done
  if [ -e "$prefix.docids" ]; then flags+=(--docids "$prefix.docids"); fi
  run docnmt score "$@" "${flags[@]}"
}

# save_json FILE COMMAND...: keeps a docnmt command's JSON.
save_json() { STDOUT=1 unless_made "$@" --json; }

# json_field FIELD [FILE]: of the file, or of standard input. json_field.py lists the fields that it works out.
json_field() {
  if is_dry; then echo "${1^^}"; else cat ${2:+"$2"} | python3 "$EXAMPLES/json_field.py" "$1"; fi
}

# parent_pipeline DIR: sets PARENT_PIPELINE to the flags that prepare text as the stock fairseq model in DIR expects.
parent_pipeline() {
  if [ -e "$1/spm.model" ]; then
    PARENT_PIPELINE=(--spm-model "$1/spm.model")
  elif [ -e "$1/bpecodes" ]; then
    PARENT_PIPELINE=(--moses --bpe-codes "$1/bpecodes") # Escaping follows the dictionaries.
  else
    fail "$1 has neither spm.model nor bpecodes. PARENT is a public model, a docnmt checkpoint, or a folder with model.pt, dict.*.txt and one of those."
  fi
}
