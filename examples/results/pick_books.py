#!/usr/bin/env python3
"""Cut a corpus of a few books, small enough to train to its end on one core, from one whose ids start with `BOOK/`.

Beside train, valid and test it writes `mono`, the other books.
"""

import argparse
from itertools import groupby
from pathlib import Path

from fairseq_docnmt.corpus.generated import write_documents
from fairseq_docnmt.corpus.prefix import files_of

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", help="of English-French text")
    parser.add_argument("--books", nargs="+", required=True)
    parser.add_argument("--every", type=int, default=15, metavar="N", help="of N chapters, valid and test get one each")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    args = parser.parse_args()

    rows = files_of(args.prefix, ["en", "fr"]).sentences()
    chapters = [
        (name.partition("/")[0], [row.texts for row in chapter])
        for name, chapter in groupby(rows, lambda row: row.document_id or "")
    ]
    if missing := set(args.books) - {book for book, _ in chapters}:
        parser.error(f"{args.prefix} has no document of {', '.join(sorted(missing))}")
    splits: dict[str, list[list[tuple[str, ...]]]] = {"train": [], "valid": [], "test": []}
    for index, chapter in enumerate(chapter for book, chapter in chapters if book in args.books):
        splits[{args.every // 3: "valid", 2 * args.every // 3: "test"}.get(index % args.every, "train")].append(chapter)
    splits["mono"] = [chapter for book, chapter in chapters if book not in args.books]
    for name, documents in splits.items():
        write_documents(args.output / name, documents)
        print(f"{name}: {sum(map(len, documents)):,} pairs in {len(documents)} documents")
