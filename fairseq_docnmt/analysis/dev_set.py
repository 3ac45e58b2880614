"""A split of a data folder, as examples to score and as text to translate."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from fairseq.data import ListDataset

from fairseq_docnmt.corpus.aligned import Row, references_of
from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.documents import DocumentIndex
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.folder import DataFolder, Split
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError


@dataclass(frozen=True)
class DevSet:
    examples: list[Example]
    rows: list[Row]
    """The source and then each reference."""
    has_boundaries: bool

    @classmethod
    def load(cls, data: str | Path, subset: str, languages: Languages, depth: int) -> "DevSet":
        """The examples are in the ids of `languages`, and have `depth` earlier sentences."""
        folder = DataFolder(data)
        stored = folder.languages(*(side.language for side in languages.sides))
        languages.require_same(stored, "The model", data)
        split = folder.load_split(subset, languages)
        return cls(_examples_of(split, depth), folder.rows_of(subset, languages, split), split.documents.has_boundaries)

    @classmethod
    def encode(cls, rows: list[Row], languages: Languages, depth: int) -> "DevSet":
        """Make the examples from raw text, for a model whose vocabulary is not the data folder's."""
        sides = []
        for column, side in enumerate(languages.sides):
            sentences = side.encode([row.texts[column] for row in rows])
            sizes = np.array([len(ids) for ids in sentences])
            sides.append(ListDataset([torch.from_numpy(ids) for ids in sentences], sizes))
        starts = [index for index, row in enumerate(rows) if row.opens_document or index == 0]
        documents = DocumentIndex(np.array([*starts, len(rows)]), np.full(len(starts), len(starts) > 1))
        return cls(_examples_of(Split(sides[0], sides[1], documents), depth), rows, documents.has_boundaries)

    @property
    def references(self) -> list[tuple[str, ...]]:
        return references_of(self.rows)


def _examples_of(split: Split, depth: int) -> list[Example]:
    dataset = DocumentDataset(split, BatchFormat(), is_training=False, depth=depth)
    return [dataset[index] for index in range(len(dataset))]


def dev_rows(data: str | Path, languages: Sequence[str]) -> list[Row]:
    """The raw source and references of a text prefix, or of a data folder's dev set."""
    if not Path(data).is_dir():
        rows = list(files_of(data, languages, with_references=True).sentences())
    elif (folder := DataFolder(data)).manifest is None:
        raise UserError(f"`docnmt prepare` did not make {data}. Give such a folder, or a prefix such as {data}/valid.")
    elif list(folder.language_pair()) != list(map(folder.spelling_of, languages)):
        raise UserError(f"{data} does not hold {'-'.join(languages)}, which the model translates. Check the folder.")
    else:
        rows = list(folder.raw_text("valid").sentences())
    if not rows:
        raise UserError(f"{data} is empty. A dev set needs at least one sentence.")
    return rows
