"""Work that waits for searches, written as generators, so that the searches of many sentences share a batch."""

from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from typing import TypeAlias, TypeVar

from fairseq_docnmt.translation.attempts import Attempt, Candidate

Result = TypeVar("Result")
Found: TypeAlias = list[list[Candidate]]
Work: TypeAlias = Generator[list[Attempt], Found, Result]
"""It yields the attempts that it needs next, is sent their candidates, and at last returns its result."""


def together(works: Iterable[Work[Result]]) -> Work[list[Result]]:
    """Advance all works a round at a time, and return their results in order."""
    running, results = dict(enumerate(works)), {}
    answers: dict[int, Found | None] = dict.fromkeys(running)
    while True:
        asked = {}
        for place, answer in answers.items():
            try:
                asked[place] = next(running[place]) if answer is None else running[place].send(answer)
            except StopIteration as end:
                results[place] = end.value
        if not asked:
            return [results[place] for place in running]
        found = iter((yield [attempt for attempts in asked.values() for attempt in attempts]))
        answers = {place: list(islice(found, len(attempts))) for place, attempts in asked.items()}


def finish(work: Work[Result], search: Callable[[Sequence[Attempt]], Found]) -> Result:
    try:
        attempts = next(work)
        while True:
            attempts = work.send(search(attempts))
    except StopIteration as end:
        return end.value
