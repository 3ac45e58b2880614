"""A search that goes piece by piece, so that a file's run can show its progress and keep what it has found."""

from collections.abc import Sequence
from typing import Any

from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search.flow import Flow, Hypothesis, InRounds
from fairseq_docnmt.search.search import Search
from fairseq_docnmt.translation.batch_record import BatchRecord
from fairseq_docnmt.translation.progress import Progress


class TrackedSearch:
    """A `Decoder` that finds what its search finds."""

    def __init__(self, search: Search, progress: Progress, record: BatchRecord | None) -> None:
        self._search, self._progress, self._record = search, progress, record

    def __getattr__(self, name: str) -> Any:
        return getattr(self._search, name)

    def flow(self) -> Flow:
        if self._search.shrinks:
            return _TrackedFlow(self._search.flow(), self._progress, self._record)
        return InRounds(self.decode_all)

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


class _TrackedFlow:
    """It answers from the record for as long as that lasts, and only then hands the open sentences to its flow."""

    def __init__(self, flow: Flow, progress: Progress, record: BatchRecord | None) -> None:
        self._flow, self._progress, self._record = flow, progress, record
        self._open: dict[int, Example] = {}
        self._submitted = 0
        self._handed_on: list[int] = []
        """Our ticket for each of the flow's."""

    def submit(self, examples: Sequence[Example]) -> None:
        self._open |= dict(enumerate(examples, self._submitted))
        self._submitted += len(examples)

    def collect(self) -> dict[int, list[Hypothesis]]:
        ended = self._record.recall_some(self._open) if self._record and not self._handed_on else None
        if ended is None:
            latest = self._handed_on[-1] if self._handed_on else -1
            new = [ticket for ticket in self._open if ticket > latest]
            self._handed_on += new
            self._flow.submit([self._open[ticket] for ticket in new])
            ended = {self._handed_on[theirs]: found for theirs, found in self._flow.collect().items()}
            if self._record:
                self._record.add_some(self._open, ended)
        self._progress.count([self._open.pop(ticket) for ticket in ended])
        return ended
