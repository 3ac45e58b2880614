# What the recipes share. Every step skips or resumes its finished work, so a recipe can be run again.
set -euo pipefail

: "${SRC:=en}" "${TGT:=fr}" "${SEED:=1}" "${PREPARE_FLAGS:=}" "${TRAIN_FLAGS:=}" "${TRANSLATE_FLAGS:=}"

fail() { echo "error: $*" >&2; exit 1; }

command -v docnmt >/dev/null || fail "docnmt is not on the PATH. After \`make setup\`, run \`source .venv/bin/activate\`."
EXAMPLES=$(dirname "${BASH_SOURCE[0]}") USER_DIR=$(docnmt user-dir)

run() { { printf '$'; printf ' %q' "$@"; echo; } >&2; "$@"; }

# prepare DIR FLAGS...
prepare() {
  local folder=$1
  shift
  [ -e "$folder/docnmt.json" ] || run docnmt prepare -s "$SRC" --destdir "$folder" "$@" >&2
}

# fairseq_train DATA SAVE_DIR FLAGS...: fairseq-train itself resumes, and stops at once if the run has ended.
fairseq_train() {
  local data=$1 save_dir=$2
  shift 2
  mkdir -p "$save_dir"
  # shellcheck disable=SC2086
  run fairseq-train "$data" --user-dir "$USER_DIR" --save-dir "$save_dir" --seed "$SEED" --log-format simple \
    --criterion multi_decoder_cross_entropy --ignore-unused-valid-subsets "$@" $TRAIN_FLAGS >>"$save_dir/train.log"
}

# translate PREFIX OUTPUT CHECKPOINTS FLAGS...: CHECKPOINTS may be A.pt:B.pt.
translate() {
  local prefix=$1 output=$2 checkpoints=$3 docids=()
  shift 3
  if [ "$output" -nt "${checkpoints%%:*}" ]; then return; fi
  if [ -e "$prefix.docids" ]; then docids=(--docids "$prefix.docids"); fi
  # shellcheck disable=SC2086
  run docnmt translate "$checkpoints" -i "$prefix.$SRC" -o "$output" "${docids[@]}" "$@" $TRANSLATE_FLAGS
}

# score PREFIX HYPOTHESES... FLAGS...: against PREFIX.TGT and any PREFIX.TGT.1, PREFIX.TGT.2, ...
score() {
  local prefix=$1 flags=(--ref "$1.$TGT") file
  shift
  for file in "$prefix.$TGT".[0-9]*; do if [ -e "$file" ]; then flags+=("$file"); fi; done
  if [ -e "$prefix.docids" ]; then flags+=(--docids "$prefix.docids"); fi
  docnmt score "$@" "${flags[@]}"
}

# save_json FILE CHECKPOINT COMMAND...: keeps a docnmt command's JSON, unless FILE is newer than CHECKPOINT.
save_json() {
  local file=$1 checkpoint=$2
  shift 2
  if [ "$file" -nt "$checkpoint" ]; then return; fi
  run docnmt "$@" --json >"$file.partial"
  mv "$file.partial" "$file"
}

# json_field FIELD <JSON: json_field.py lists the fields that it works out.
json_field() { python3 "$EXAMPLES/json_field.py" "$@"; }

# parent_pipeline DIR: sets PARENT_PIPELINE to the flags that prepare text as the stock fairseq model in DIR expects.
parent_pipeline() {
  if [ -e "$1/spm.model" ]; then
    PARENT_PIPELINE=(--spm-model "$1/spm.model")
  elif [ -e "$1/bpecodes" ]; then
    PARENT_PIPELINE=(--moses --bpe-codes "$1/bpecodes")
  else
    fail "$1 has neither spm.model nor bpecodes. PARENT is a docnmt checkpoint, or a folder with model.pt, dict.*.txt and one of those."
  fi
}
