"""Reading and cleaning the user's text, and setting a dev set aside."""

import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fairseq_docnmt.analysis.dev_set import dev_rows
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.prefix import files_of, paths_of
from fairseq_docnmt.corpus.shifts import refuse_shifted
from fairseq_docnmt.data.folder import MANIFEST
from fairseq_docnmt.errors import UserError

logger = logging.getLogger(__name__)

Text = str | Path
"""A prefix or a file, as `prepare` takes them, or a folder with train.* and valid.* in it."""

_DEV_SHARE, _LEAST_DEV, _MOST_DEV = 0.1, 100, 600
_MOST_DEV_SHARE = 0.25
_STRETCH = 10
"""The pairs that are set aside together where the documents are too long or unmarked."""


@dataclass(frozen=True)
class Texts:
    """All the text that a job is given. A set that was not given is empty."""

    languages: tuple[str, str]
    corpus: list[Row]
    dev: list[Row]
    keep: list[Row]
    files: list[Path]

    @classmethod
    def read(cls, corpora: Sequence[Text], dev: Text | None, keep: Text | None, languages: tuple[str, str]) -> "Texts":
        if not corpora:
            raise UserError("Name at least one corpus to learn from.")
        dev_rows, keep_rows = (read_dev_set(text, languages) if text else [] for text in (dev, keep))
        dev_sets = [text for text in (dev, keep) if text]
        files = [*_files_of(corpora, "train", languages), *_files_of(dev_sets, "valid", languages)]
        return cls(languages, _read_corpora(corpora, languages), dev_rows, keep_rows, files)


def _read_corpora(corpora: Sequence[Text], languages: Sequence[str]) -> list[Row]:
    """Return the pairs of all corpora. Each document gets an id of its own, which outlasts the gaps of cleaning."""
    rows: list[Row] = []
    for number, corpus in enumerate(corpora, 1):
        pairs = list(files_of(_prefix(corpus, "train", languages), languages).sentences())
        if not pairs:
            raise UserError(f"{corpus} is empty. Adapting needs pairs of sentences.")
        refuse_shifted(pairs, only_if_most=True)
        rows += _with_ids(pairs, str(number))
    return rows


def read_dev_set(text: Text, languages: Sequence[str]) -> list[Row]:
    """Return the source and references of --dev or --keep."""
    is_prepared = Path(text, MANIFEST).exists()
    rows = dev_rows(text if is_prepared else _prefix(text, "valid", languages), languages)
    refuse_shifted(rows, only_if_most=True)
    if not any(all(row.texts) for row in rows):
        raise UserError(f"{text} has no line with text on both sides. A dev set needs sentences and translations.")
    return rows


def _files_of(texts: Sequence[Text], split: str, languages: Sequence[str]) -> Iterator[Path]:
    """Yield the files that reading these texts opens."""
    for text in texts:
        if Path(text, MANIFEST).exists():
            yield from Path(text).rglob("*")
        else:
            paths, docids = paths_of(_prefix(text, split, languages), languages)
            yield from filter(None, [*paths, docids])


def set_aside(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Split the pairs into training text and a dev set of whole documents, the same each time."""
    most = int(len(rows) * _MOST_DEV_SHARE)
    wanted = min(max(int(len(rows) * _DEV_SHARE), _LEAST_DEV), _MOST_DEV, most)
    documents = [list(places) for _, places in groupby(range(len(rows)), lambda place: rows[place].document_id)]
    chosen = _draw(documents, wanted, min(most, 2 * wanted))
    if len(chosen) < wanted / 2:
        logger.info("the documents are too long to set aside whole, so the dev set is passages of them")
        stretches = [each[start : start + _STRETCH] for each in documents for start in range(0, len(each), _STRETCH)]
        chosen = _draw(stretches, wanted, wanted + _STRETCH)
    return rows_at(rows, sorted(set(range(len(rows))) - chosen)), rows_at(rows, sorted(chosen))


def rows_at(rows: Sequence[Row], places: Sequence[int]) -> list[Row]:
    """Return the rows at these rising places. A gap opens a document, so that no sentence gets a false neighbour."""
    kept = set(places)
    return [rows[place] if place - 1 in kept else rows[place]._replace(opens_document=True) for place in places]


def _draw(groups: list[list[int]], wanted: int, most: int) -> set[int]:
    chosen: set[int] = set()
    for group in random.Random(0).sample(groups, len(groups)):
        if len(chosen) < wanted and len(chosen) + len(group) <= most:
            chosen.update(group)
    return chosen


def _prefix(text: Text, split: str, languages: Sequence[str]) -> Text:
    """Take a folder for the split in it, unless files beside it have its name."""
    is_prefix = any(Path(text).parent.glob(f"{Path(text).name}.{languages[0]}*"))
    if is_prefix or not Path(text).is_dir():
        return text
    if not any(Path(text).glob(f"{split}.*")) or Path(text, MANIFEST).exists():
        raise UserError(
            f"{text} is a folder without the raw text {split}.{languages[0]} and {split}.{languages[1]}. Name a prefix "
            "or a bilingual file. To pair the sentences of documents and their translations, use `docnmt align`."
        )
    return Path(text, split)


def _with_ids(rows: Sequence[Row], corpus: str) -> Iterator[Row]:
    has_boundaries = rows[0].document_id is not None or any(row.opens_document for row in rows[1:])
    documents = 0
    for row in rows:
        documents += row.opens_document
        # Lines of unmarked text need not be neighbours, so a parent with a window must not learn from them as such.
        yield row._replace(document_id=f"{corpus}-{documents}", opens_document=row.opens_document or not has_boundaries)
