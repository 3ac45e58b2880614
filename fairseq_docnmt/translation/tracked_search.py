"""A search that goes batch by batch, so that a file's run can show its progress and keep what it has found."""

from collections.abc import Sequence
from typing import Any

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.members import Hypothesis
from fairseq_docnmt.search.search import Search
from fairseq_docnmt.translation.batch_record import BatchRecord
from fairseq_docnmt.translation.progress import Progress


class TrackedSearch:
    """A `Decoder` that finds what its search finds."""

    def __init__(self, search: Search, progress: Progress, record: BatchRecord | None) -> None:
        self._search, self._progress, self._record = search, progress, record

    def __getattr__(self, name: str) -> Any:
        return getattr(self._search, name)

    def decode_all(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        found: dict[int, list[Hypothesis]] = {}
        for places in self._search.batches(examples):
            batch = [examples[place] for place in places]
            found.update(zip(places, self.decode(batch), strict=True))
            self._progress.count(batch)
        return [found[place] for place in range(len(examples))]

    def decode(self, batch: Sequence[Example]) -> list[list[Hypothesis]]:
        if self._record is None:
            return self._search.decode(batch)
        found = self._record.recall(batch)
        if found is None:
            found = self._search.decode(batch)
            self._record.add(batch, found)
        return found
