#!/usr/bin/env python3
"""Translate a test set without a memory and with one, and give BLEU by the similarity of each line's best match.

Each side is a `docnmt translate` of its own, whose processor time and peak memory are given too. Other flags go to both.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from bisect import bisect
from pathlib import Path

from fairseq_docnmt import score

DOCNMT = [sys.executable, "-m", "fairseq_docnmt"]
EDGES = (0.3, 0.5, 0.7, 1.0)
BANDS = ("below 0.3", "0.3 to 0.5", "0.5 to 0.7", "from 0.7", "exact")

parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
parser.add_argument("model")
parser.add_argument("source", help="a sentence a line, and no blank lines")
parser.add_argument("reference", type=Path)
parser.add_argument("--memory", required=True)
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for both sides' `--json` output")
args, flags = parser.parse_known_args()


def translated(output, *own_flags):
    command = [*DOCNMT, "translate", args.model, "-i", args.source, "-o", output, "--json", *flags, *own_flags]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise SystemExit(1)
    print(f"{output.stem}: {usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)
    return [json.loads(line) for line in output.read_bytes().splitlines()]


with tempfile.TemporaryDirectory() as temporary:
    folder = args.keep or Path(temporary)
    folder.mkdir(parents=True, exist_ok=True)
    alone, helped = translated(folder / "alone.jsonl"), translated(folder / "memory.jsonl", "--memory", args.memory)

references = args.reference.read_text(encoding="utf-8").splitlines()
matches = [line["match"] or {"translation": "", "similarity": 0} for line in helped]
systems = {"best match": matches, "alone": alone, "memory": helped}
bands = [BANDS[bisect(EDGES, match["similarity"])] for match in matches]
print("similarity", "lines", *systems, sep="\t")
for band in (*BANDS, "all"):
    if places := [place for place, own in enumerate(bands) if band in (own, "all")]:
        texts = {name: [lines[place]["translation"] for place in places] for name, lines in systems.items()}
        scores = score(texts, [[references[place] for place in places]], straight_quotes=True)
        print(band, len(places), *(f"{system.bleu:.2f}" for system in scores.systems), sep="\t")
