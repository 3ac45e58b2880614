#!/usr/bin/env python3
"""Pick short passages to train a window on: pronouns of both genders equally often, and running text.

In whole corpora the masculine is five times as common, and a model learns that sooner than it learns to look back.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from pronouns import french_pronouns

from fairseq_docnmt.corpus.generated import write_documents
from fairseq_docnmt.corpus.prefix import files_of

MOST_WORDS = 32
PASSAGE = 6

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--pronouns-from", nargs="+", required=True, metavar="PREFIX")
parser.add_argument("--running-text-from", nargs="+", default=[], metavar="PREFIX")
parser.add_argument("--each-form", type=int, default=800, metavar="N", help="pairs of sentences for each pronoun")
parser.add_argument("--passages", type=int, default=250, metavar="N", help=f"of {PASSAGE} sentences, from each corpus")
parser.add_argument("-o", "--output", type=Path, required=True, metavar="PREFIX")
args = parser.parse_args()


def passages_of(prefix, length):
    """Each run of this many short sentences inside a document."""
    run = []
    for row in files_of(prefix, ["en", "fr"]).sentences():
        run = [] if row.opens_document else run[1 - length :]
        run = [*run, row.texts] if max(len(text.split()) for text in row.texts) <= MOST_WORDS else []
        if len(run) == length:
            yield run


rng, by_form, documents = random.Random(1), defaultdict(list), []
for prefix in args.pronouns_from:
    for passage in passages_of(prefix, 2):
        if len(forms := french_pronouns(*passage[-1])) == 1:
            by_form[forms.pop()].append(passage)
for form, found in sorted(by_form.items()):
    rng.shuffle(found)
    documents += [found[index % len(found)] for index in range(args.each_form)]
    print(f"{form}: {len(found)} passages")
for prefix in args.running_text_from:
    found = list(passages_of(prefix, PASSAGE))[::PASSAGE]
    documents += rng.sample(found, min(args.passages, len(found)))
write_documents(args.output, documents)
