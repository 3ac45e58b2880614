#!/usr/bin/env bash
# Tiedemann and Scherrer (2017): the previous source sentence goes before the current one.
source "$(dirname "$0")/settings.sh"

prepare_parallel
train concat sentence_transformer "$TOTAL_UPDATES" --concat-source 1 "${from_parent[@]}"
evaluate concat
