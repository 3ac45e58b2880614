#!/usr/bin/env python3
"""Of the lines whose reference has one gendered form for "it" or "they", count those that a translation gets right."""

import argparse
from collections import Counter

from pronouns import french_pronouns

from fairseq_docnmt.text.lines import read_lines

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("source")
parser.add_argument("reference")
parser.add_argument("translations", nargs="+")
args = parser.parse_args()

for path in args.translations:
    due, right = Counter(), Counter()
    for source, reference, output in zip(*map(read_lines, (args.source, args.reference, path)), strict=True):
        if len(wanted := french_pronouns(source, reference)) == 1:
            due.update(wanted)
            right.update(wanted if french_pronouns(source, output) == wanted else [])
    by_form = ", ".join(f"{form} {right[form]}/{due[form]}" for form in sorted(due))
    print(f"{path}: {right.total()}/{due.total()} ({by_form})")
