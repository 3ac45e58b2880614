#!/usr/bin/env python3
"""Count the right pronouns in real translations of the large English-French suite, without a window and with one.

The window reads its own translation of the earlier sentence, never the suite's. A translation is right if it has the
reference's pronoun and not that of the other gender. One with neither, such as "c'est", counts as not right.
"""

import argparse
import random
import re
from collections import Counter
from pathlib import Path

from fairseq_docnmt import Translator
from fairseq_docnmt.corpus.suites import read_suite
from fairseq_docnmt.evaluation.contrastive import mcnemar
from fairseq_docnmt.translation.options import USUAL_PRUNE

OTHER_GENDER = {"il": "elle", "elle": "il", "ils": "elles", "elles": "ils"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("suite", help="dev.jsonl or test.jsonl, as split_suite.py writes them")
parser.add_argument("--rows", type=int, default=1000, metavar="N", help="a fixed random sample of the `context` rows")
parser.add_argument("--context-window", type=int, default=1, metavar="N")
parser.add_argument("--beam", type=int, default=4, metavar="N")
parser.add_argument("--prune", type=float, default=USUAL_PRUNE, metavar="NATS", help="default: that of translate")
parser.add_argument("-o", "--output", type=Path, metavar="FILE.tsv", help="each row's sentences and both translations")
args = parser.parse_args()


def words(text):
    return re.findall(r"\w+", text.lower())


def due_pronoun(item):
    """The first pronoun in which the correct translation differs from the contrastive one."""
    correct, contrastive = (words(translation[-1]) for translation in item.translations[:2])
    pairs = zip(correct, contrastive, strict=False)
    return next((ours for ours, theirs in pairs if ours != theirs and ours in OTHER_GENDER), None)


def verdict(pronoun, translation):
    found = pronoun in words(translation), OTHER_GENDER[pronoun] in words(translation)
    return {(True, False): "right", (False, True): "wrong", (True, True): "both", (False, False): "neither"}[found]


items = [item for item in read_suite(args.suite, "en") if item.category == "context" and due_pronoun(item)]
items = random.Random(1).sample(items, min(args.rows, len(items)))
pronouns, outputs, outcomes = list(map(due_pronoun, items)), [], []
for window in (0, args.context_window):
    translator = Translator.load(
        args.model, beam=args.beam, bare=True, no_guards=True, prune=args.prune, context_window=window
    )
    outputs.append(translator.translate(item.source[-window - 1 :] for item in items))
    verdicts = [verdict(pronoun, lines[-1]) for pronoun, lines in zip(pronouns, outputs[-1], strict=True)]
    outcomes.append([each == "right" for each in verdicts])
    counts, by_form = Counter(verdicts), Counter(zip(pronouns, verdicts, strict=True))
    forms = ", ".join(f"{form} {by_form[form, 'right']}/{pronouns.count(form)}" for form in OTHER_GENDER)
    others = ", ".join(f"{name} {counts[name]}" for name in ("wrong", "both", "neither"))
    print(f"window {window}: {counts['right']}/{len(items)} right ({forms}); {others}", flush=True)
print(f"McNemar's p: {mcnemar(*outcomes):.2g}")

if args.output:
    with args.output.open("w", encoding="utf-8") as file:
        print("pronoun", "source", "reference", "without a window", "with a window", sep="\t", file=file)
        for pronoun, item, *translations in zip(pronouns, items, *outputs, strict=True):
            source, reference = item.source[-args.context_window - 1 :], item.translations[0][-1:]
            print(pronoun, *map(" ".join, (source, reference, *translations)), sep="\t", file=file)
