#!/usr/bin/env python3
"""Cut a corpus of a few books, small enough to train to its end on one core, from one whose ids start with `BOOK/`.

Beside train, valid and test it writes `scattered`, the training pairs with neighbours from other chapters, and `mono`,
chapters of the other books.
"""

import argparse
import random
from itertools import groupby
from pathlib import Path

from fairseq_docnmt.corpus.generated import write_documents
from fairseq_docnmt.corpus.prefix import files_of

Document = list[tuple[str, str]]


def scattered(documents: list[Document], rng: random.Random) -> list[Document]:
    """The same pairs, in documents in which no pair comes from the same document as the pair before it."""
    left = [(origin, pair) for origin, document in enumerate(documents) for pair in document]
    rng.shuffle(left)
    result: list[Document] = []
    for document in documents:
        result.append([])
        before = None
        while left and len(result[-1]) < len(document):
            index = next((index for index, (origin, _) in enumerate(left) if origin != before), None)
            if index is None:
                break
            before, pair = left.pop(index)
            result[-1].append(pair)
    return [*filter(None, result), *([pair] for _, pair in left)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="of English-French text")
    parser.add_argument("--books", nargs="+", required=True)
    parser.add_argument("--every", type=int, default=15, metavar="N", help="of N chapters, valid and test get one each")
    parser.add_argument("--mono-chapters", type=int, default=200, metavar="N")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()

    rows = files_of(args.prefix, ["en", "fr"]).sentences()
    chapters = [
        (name.partition("/")[0], [row.texts for row in chapter])
        for name, chapter in groupby(rows, lambda row: row.document_id or "")
    ]
    if missing := set(args.books) - {book for book, _ in chapters}:
        parser.error(f"{args.prefix} has no document of {', '.join(sorted(missing))}")
    splits: dict[str, list[Document]] = {"train": [], "valid": [], "test": []}
    for index, chapter in enumerate(chapter for book, chapter in chapters if book in args.books):
        splits[{args.every // 3: "valid", 2 * args.every // 3: "test"}.get(index % args.every, "train")].append(chapter)
    rng, others = random.Random(1), [chapter for book, chapter in chapters if book not in args.books]
    splits["scattered"] = scattered(splits["train"], rng)
    splits["mono"] = rng.sample(others, min(args.mono_chapters, len(others)))
    for name, documents in splits.items():
        write_documents(args.output / name, documents)
        print(f"{name}: {sum(map(len, documents)):,} pairs in {len(documents)} documents")
