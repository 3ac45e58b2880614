#!/usr/bin/env python3
"""Split the large English-French pronoun suite into a part to choose on, every seventh example, and the rest."""

import argparse
import json
from pathlib import Path

from fairseq_docnmt.corpus.suites import read_suite

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suite", help="the folder with OpenSubs.current.src and labels.tsv")
parser.add_argument("output", type=Path, help="the folder for dev.jsonl and test.jsonl")
args = parser.parse_args()

parts = {"dev": [], "test": []}
for number, item in enumerate(read_suite(args.suite, "en")):
    if item.evidence in ("context", "current"):
        correct, *others = item.translations
        example = {
            "source_context": item.source[:-1],
            "source": item.source[-1],
            "target_context": correct[:-1],
            "correct": correct[-1],
            "contrastive": [other[-1] for other in others],
            "category": item.evidence,
        }
        parts["test" if number % 7 else "dev"].append(json.dumps(example, ensure_ascii=False) + "\n")
args.output.mkdir(parents=True, exist_ok=True)
for name, lines in parts.items():
    (args.output / f"{name}.jsonl").write_text("".join(lines), "utf-8")
