"""The progress bar of a file's translation."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from tqdm import tqdm

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.translation.attempts import Sentence


class Progress:
    """Counts passages. Within a chunk it moves by tokens, because short sentences are searched first."""

    def __init__(self, bar: tqdm) -> None:
        self._bar = bar
        self._waiting: dict[int, int] = {}
        """By position, the tokens of each sentence of the chunk that has not been searched yet."""
        self._passages_before = self._passages = self._tokens = self._tokens_done = 0

    @contextmanager
    def chunk(self, passages: int, sentences: Sequence[Sentence]) -> Iterator[None]:
        """Wrap the translation of so many passages, which hold these sentences."""
        self._waiting = {sentence.position: len(sentence.wording.ids) for sentence in sentences}
        self._passages, self._tokens, self._tokens_done = passages, sum(self._waiting.values()), 0
        yield
        self._passages_before += passages
        self._move_to(self._passages_before)
        self._bar.clear()  # The chunk's warnings come next, and perhaps its lines.

    def count(self, batch: Iterable[Example]) -> None:
        """Take note of a finished batch. A retry counts for nothing, and the last passage waits for all of them."""
        for example in batch:
            self._tokens_done += self._waiting.pop(example.index, 0)
        passages = self._passages * self._tokens_done // self._tokens
        self._move_to(self._passages_before + min(passages, self._passages - 1))

    def _move_to(self, passages: int) -> None:
        if self._bar.total is not None and passages > self._bar.total:  # The file has grown since it was counted.
            self._bar.total = passages
        if passages > self._bar.n:
            self._bar.update(passages - self._bar.n)
        else:
            self._bar.refresh()  # During retries the clock shows that the run is alive.


@contextmanager
def progress_bar(total: int | None, unit: str, *, is_shown: bool) -> Iterator[Progress]:
    """Draw a bar on standard error while the block runs."""
    bar = tqdm(desc="translating", total=total, unit=f" {unit}", miniters=1, leave=False, disable=not is_shown)
    with bar:
        yield Progress(bar)
