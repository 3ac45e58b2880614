"""The settings of a `Translator`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.markup.glossary import GlossarySource

MemorySource = str | Path | Iterable[str | Path | tuple[str, str]]
USUAL_PRUNE = 1.25


@dataclass(frozen=True)
class DecodingOptions:
    """Each field is the `docnmt translate` flag of the same name."""

    beam: int = 5
    lenpen: float = 1.0
    max_len: int | None = None
    """The most tokens of an output. By default twice the source plus 10, and at least 200."""
    batch_size: int | None = None
    prune: float | None = None
    """The nats by which a hypothesis may fall behind. 0 is the exact search.

    That is the default with `bare` or `nbest`, and where pruning saves no rows: on a GPU, or in half precision.
    """
    keep_tokenized: bool = False
    stock_generator: bool = False
    int8: bool = False
    cuda_graphs: bool | None = None
    """By default, on a GPU."""
    context_window: int | None = None
    """Earlier sentences that a sentence Transformer reads. By default, as many as it was trained with."""
    paragraphs: bool = False
    """Whether lines are split into sentences even with `bare`."""
    glossary: GlossarySource | None = None
    """A termbase, a file of two columns, or a mapping from source terms to target terms."""
    memory: MemorySource | None = None
    """Past translations: paths of parallel text, or (source, target) pairs. Earlier paths win."""
    nbest: int | None = None
    bare: bool = False
    """The model alone: nothing is split, protected, retried or mended."""
    no_guards: bool = False

    @property
    def splits(self) -> bool:
        """Whether a line that holds several sentences is translated a sentence at a time."""
        return self.paragraphs or not (self.bare or self.keep_tokenized)

    @property
    def margin(self) -> float:
        """`prune`, or its default."""
        if self.prune is None:
            return 0.0 if self.bare or self.nbest or self.stock_generator else USUAL_PRUNE
        return self.prune

    def __post_init__(self) -> None:
        if any(number is not None and number < 1 for number in (self.beam, self.max_len, self.batch_size)):
            raise UserError("--beam, --max-len and --batch-size must be 1 or more.")
        if self.nbest is not None and not 1 <= self.nbest <= self.beam:
            raise UserError(f"--nbest must lie between 1 and --beam, which is {self.beam}.")


class DecodingKeywords(TypedDict, total=False):
    """The fields of `DecodingOptions`, as keywords of `Translator.load`."""

    beam: int
    lenpen: float
    max_len: int | None
    batch_size: int | None
    prune: float | None
    keep_tokenized: bool
    stock_generator: bool
    int8: bool
    cuda_graphs: bool | None
    context_window: int | None
    paragraphs: bool
    glossary: GlossarySource | None
    memory: MemorySource | None
    nbest: int | None
    bare: bool
    no_guards: bool
