#!/usr/bin/env bash
# The chain: the general model, then each of CORPORA in turn, then the best ensemble of the last stage.
source "$(dirname "$0")/settings.sh"

train_chain
evaluate "${stages[-1]}" "$last_data"
print_scores "${stages[-1]}"
echo "--path $(json_field path <"$WORK/${stages[-1]}/select.valid.json")"
