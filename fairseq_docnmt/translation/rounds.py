"""Work that waits for searches, written as generators, so that the searches of many sentences run together."""

from collections.abc import Generator, Iterable
from itertools import islice
from typing import TypeAlias, TypeVar

from fairseq_docnmt.search.members import Decoder
from fairseq_docnmt.translation.attempts import Attempt, Candidate
from fairseq_docnmt.translation.borrowing import with_margins

Result = TypeVar("Result")
Found: TypeAlias = list[list[Candidate]]
Work: TypeAlias = Generator[list[Attempt], Found, Result]
"""It yields the attempts that it needs next, is sent their candidates, and at last returns its result."""


def finish(works: Iterable[Work[Result]], decoder: Decoder) -> list[Result]:
    """Return the works' results in order. Each goes on as soon as its own searches have ended."""
    running, results, flow = list(works), dict[int, Result](), decoder.flow()
    attempts: list[tuple[int, Attempt]] = []
    """By ticket, each attempt with the place of its work."""
    awaited: dict[int, dict[int, list[Candidate]]] = {}
    """For each work, the candidates of its tickets. They are empty until they are found."""
    answers: dict[int, Found | None] = dict.fromkeys(range(len(running)))
    while True:
        submitted = len(attempts)
        for place, asked in _advance(running, answers, results).items():
            awaited[place] = {len(attempts) + number: [] for number in range(len(asked))}
            attempts += [(place, attempt) for attempt in asked]
        if not awaited:
            return [results[place] for place in range(len(running))]
        flow.submit([attempt.example for _, attempt in attempts[submitted:]])
        ended = flow.collect()
        found = [[Candidate.of(attempts[ticket][1], *each) for each in enumerate(ended[ticket])] for ticket in ended]
        for ticket, candidates in zip(ended, with_margins(found, decoder), strict=True):
            awaited[attempts[ticket][0]][ticket] = candidates
        ready = [place for place in sorted({attempts[ticket][0] for ticket in ended}) if all(awaited[place].values())]
        answers = {place: list(awaited.pop(place).values()) for place in ready}


def together(works: Iterable[Work[Result]]) -> Work[list[Result]]:
    """Make one work of several, which advance in step."""
    running, results = list(works), dict[int, Result]()
    answers: dict[int, Found | None] = dict.fromkeys(range(len(running)))
    while asked := _advance(running, answers, results):
        found = iter((yield [attempt for attempts in asked.values() for attempt in attempts]))
        answers = {place: list(islice(found, len(attempts))) for place, attempts in asked.items()}
    return [results[place] for place in range(len(running))]


def _advance(
    works: list[Work[Result]], answers: dict[int, Found | None], results: dict[int, Result]
) -> dict[int, list[Attempt]]:
    """Send some works their answers, or start them. Return what they ask next; those that end add to `results`."""
    asked = {}
    for place, answer in answers.items():
        try:
            asked[place] = next(works[place]) if answer is None else works[place].send(answer)
        except StopIteration as end:
            results[place] = end.value
    return asked
