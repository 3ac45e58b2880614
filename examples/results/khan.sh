#!/usr/bin/env bash
# The three rows of Table 4 in Khan et al. (2018), by that paper's recipes. Arguments name the rows to run.
source "$(dirname "$0")/../common.sh"
: "${WORK:=runs/khan}" "${CORPORA:?set it to the smaller in-domain folder, and then the larger}"
rows="alone two_stages chain"
for row; do [[ " $rows " == *" $row "* ]] || fail "the rows are $rows, not $row"; done

# The corpora differ in their apostrophes, which must not count as a gain.
export WORK DEV=${CORPORA%% *}/valid TEST=${CORPORA%% *}/test SELECT_FLAGS="--straight-quotes --last 3 --max-size 3"
for row in ${*:-$rows}; do
  if [ "$row" = chain ]; then "$EXAMPLES/khan2018/chain.sh" --last-stage; else "$EXAMPLES/khan2018/$row.sh"; fi
done
