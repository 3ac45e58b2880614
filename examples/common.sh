# What the recipes share. Every step skips or resumes its finished work, so a recipe can be run again.
set -euo pipefail

: "${SRC:=en}" "${TGT:=fr}" "${SEED:=1}" "${PREPARE_FLAGS:=}" "${TRAIN_FLAGS:=}" "${TRANSLATE_FLAGS:=}"

fail() { echo "error: $*" >&2; exit 1; }

command -v docnmt >/dev/null || fail "docnmt is not on the PATH. After \`make setup\`, run \`source .venv/bin/activate\`."
EXAMPLES=$(dirname "${BASH_SOURCE[0]}") USER_DIR=$(docnmt user-dir)

run() { { printf '$'; printf ' %q' "$@"; echo; } >&2; "$@"; }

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
  if [ -e "$prefix.docids" ]; then docids=(--docids "$prefix.docids"); fi
  # shellcheck disable=SC2086
  unless_made "$output" translate "$checkpoints" -i "$prefix.$SRC" -o "$output" "${docids[@]}" "$@" $TRANSLATE_FLAGS
}

# score PREFIX HYPOTHESES... FLAGS...: against PREFIX.TGT and any PREFIX.TGT.1, PREFIX.TGT.2, ...
score() {
  local prefix=$1 flags=(--ref "$1.$TGT") file
  shift
  for file in "$prefix.$TGT".[0-9]*; do if [ -e "$file" ]; then flags+=("$file"); fi; done
  if [ -e "$prefix.docids" ]; then flags+=(--docids "$prefix.docids"); fi
  docnmt score "$@" "${flags[@]}"
}

# save_json FILE COMMAND...: keeps a docnmt command's JSON.
save_json() { STDOUT=1 unless_made "$@" --json; }

# json_field FIELD <JSON: json_field.py lists the fields that it works out.
json_field() { python3 "$EXAMPLES/json_field.py" "$@"; }

# parent_pipeline DIR: sets PARENT_PIPELINE to the flags that prepare text as the stock fairseq model in DIR expects.
parent_pipeline() {
  if [ -e "$1/spm.model" ]; then
    PARENT_PIPELINE=(--spm-model "$1/spm.model")
  elif [ -e "$1/bpecodes" ]; then
    PARENT_PIPELINE=(--moses --bpe-codes "$1/bpecodes") # Escaping follows the dictionaries.
  else
    fail "$1 has neither spm.model nor bpecodes. PARENT is a docnmt checkpoint, or a folder with model.pt, dict.*.txt and one of those."
  fi
}
