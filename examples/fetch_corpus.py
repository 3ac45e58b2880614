#!/usr/bin/env python3
"""Download WMT's News Commentary, and split it by article into a corpus folder for the recipes."""

import argparse
import random
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from urllib.request import urlretrieve

from fairseq_docnmt import UserError
from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.cleaning import drop_by_length
from fairseq_docnmt.corpus.conversion import save_plain
from fairseq_docnmt.corpus.dropped import Dropped
from fairseq_docnmt.preparation.options import DEFAULT_MAX_WORDS
from fairseq_docnmt.text.lines import normalize, read_raw_lines

SITE = "https://data.statmt.org/news-commentary/v18/training"
Pair = tuple[str, ...]
GAP: Pair = ("", "")


def download(url: str, path: Path) -> None:
    print(f"downloading {url}", file=sys.stderr)
    try:
        with atomic_file(path) as partial:
            urlretrieve(url, partial)
    except (OSError, ValueError) as error:
        raise UserError(f"{url} could not be downloaded: {error}. Check the languages, or save it as {path}.") from None


def articles(path: Path) -> Iterator[list[Pair]]:
    for has_text, lines in groupby(read_raw_lines(path), key=lambda line: bool(line.strip())):
        if has_text:
            pairs = (tuple(map(normalize, line.split("\t"))) for line in lines)
            yield [pair if len(pair) == 2 else GAP for pair in pairs]


def split(corpus: list[list[Pair]], held_out: int) -> dict[str, list[list[Pair]]]:
    """Training loses each pair that has a sentence of the other two sets."""
    if not 0 < 2 * held_out < len(corpus):
        raise UserError(f"There are {len(corpus)} articles. --held-out must be 1 or more, and under half of them.")
    shuffled = random.Random(1).sample(corpus, len(corpus))
    held = {text for article in shuffled[: 2 * held_out] for pair in article for text in pair}
    train = [[pair if held.isdisjoint(pair) else GAP for pair in article] for article in shuffled[2 * held_out :]]
    return {"train": train, "valid": shuffled[:held_out], "test": shuffled[held_out : 2 * held_out]}


def fetch(languages: list[str], folder: Path, site: str, held_out: int) -> None:
    columns = sorted(languages)
    archive = folder / f"news-commentary-v18.{'-'.join(columns)}.tsv.gz"
    if not archive.exists():
        download(f"{site.rstrip('/')}/{archive.name}", archive)
    for name, part in split(list(articles(archive)), held_out).items():
        rows = (Row(pair, index == 0) for article in part for index, pair in enumerate(article))
        dropped = Dropped()
        written = sum(1 for _ in save_plain(drop_by_length(rows, DEFAULT_MAX_WORDS, dropped), folder / name, columns))
        print(f"{folder / name}: {len(part):,} articles, {written:,} pairs; {dropped.counts.total():,} dropped")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--languages", nargs=2, default=["en", "fr"], metavar="LANG", help="default: en fr")
    parser.add_argument(
        "--held-out", type=int, default=40, metavar="N", help="articles in valid and in test (default: 40)"
    )
    parser.add_argument("--site", default=SITE, metavar="URL", help="a mirror (default: %(default)s)")
    try:
        fetch(**vars(parser.parse_args()))
    except UserError as error:
        sys.exit(f"error: {error}")
