"""Write a copy of a corpus in which a fifth of the pairs are spoiled, to measure the cleaning of `docnmt adapt`."""

import argparse
import random
from collections import Counter, deque
from pathlib import Path

from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.conversion import save_plain
from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.text.lines import read_lines

RUN = 10
KINDS = ("shifted", "copied", "foreign")


def spoil(rows: list[Row], foreign: list[str], seed: int) -> tuple[list[Row], Counter[str]]:
    """Spoil runs of pairs, in turn by each kind."""
    rng, spoiled, counts = random.Random(seed), list(rows), Counter[str]()
    starts = range(0, len(rows) - RUN, RUN)
    for turn, start in enumerate(rng.sample(starts, round(len(rows) / RUN / 5))):
        kind = KINDS[turn % len(KINDS)]
        for place in range(start, start + RUN):
            source = rows[place].texts[0]
            targets = {"shifted": rows[place + 1].texts[1], "copied": source, "foreign": rng.choice(foreign)}
            spoiled[place] = rows[place]._replace(texts=(source, targets[kind]))
        counts[kind] += RUN
    return spoiled, counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="the corpus")
    parser.add_argument("foreign", type=Path, help="lines in a third language")
    parser.add_argument("output", help="the prefix to write")
    parser.add_argument("--languages", nargs=2, default=["en", "fr"], metavar="LANG")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    pairs = list(files_of(args.prefix, args.languages).sentences())
    result, kinds = spoil(pairs, list(filter(None, read_lines(args.foreign))), args.seed)
    deque(save_plain(result, args.output, args.languages), maxlen=0)
    print(f"{args.output}: {dict(kinds)} of {len(pairs):,} pairs")
