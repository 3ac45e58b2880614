"""Whether two files are translations of each other, and which of their pairs are good to learn from."""

from collections.abc import Sequence

from fairseq_docnmt.alignment.groups import Match
from fairseq_docnmt.alignment.pairing import FilePair
from fairseq_docnmt.alignment.results import DOUBTFUL, NO_PARTNER, UNTRANSLATED, Group
from fairseq_docnmt.alignment.structure import Texts
from fairseq_docnmt.corpus.pair_languages import PairLanguages
from fairseq_docnmt.errors import UserError

_LEAST_PROBABILITY, _LEAST_SIMILARITY = 0.5, 0.3
_SURE_PROBABILITY, _SURE_SIMILARITY = 0.7, 0.5
_LEAST_SHARE, _LEAST_SHARE_OF_FEW, _FEW = 1 / 3, 1 / 2, 10
"""So much of the shorter text must be in pairs that are surely translations. A few such pairs may be chance."""
_LONG_RUN, _LONGEST_BREAK = 5000, 3
"""Or else so many characters must be, with no more than so many other groups between one pair and the next."""
_SAMPLED_SENTENCES, _SHORTEST_SAMPLED = 40, 40
_MOSTLY = 0.9


class Judge:
    def __init__(self, languages: tuple[str, str]) -> None:
        self.languages = languages
        self._checks, self._swapped = PairLanguages(languages), PairLanguages(languages[::-1])

    def check_texts(self, files: FilePair, texts: Texts) -> None:
        """Refuse what shows without an encoder: a file without text, a copy, or a wrong language."""
        for path, text in zip((files.source, files.target), texts, strict=True):
            if not text:
                raise UserError(f"{path} has no text to align.")
        if {unit.text for unit in texts[0]} == {unit.text for unit in texts[1]}:
            raise UserError(
                f"{files.source} and {files.target} have the same text. Give a document and its translation."
            )
        samples = [_sample([unit.text for unit in text]) for text in texts]
        is_wrong = _wrong_sides(self._checks, samples)
        source, target = self.languages
        if any(is_wrong) and not any(_wrong_sides(self._swapped, samples)) and all(samples):
            raise UserError(
                f"{files.source} seems to be in {target}, and {files.target} in {source}. Swap the two, or -s and -t."
            )
        for path, language, wrong in zip((files.source, files.target), self.languages, is_wrong, strict=True):
            if wrong:
                raise UserError(f"{path} is not in {language}. Check that it is the right file, and check -s and -t.")

    def reason_to_leave_out(self, source: str, target: str, match: Match) -> str | None:
        if not (source and target):
            return NO_PARTNER
        if source == target or self._checks.is_untranslated(source, target):
            return UNTRANSLATED
        is_doubtful = match.probability < _LEAST_PROBABILITY or match.similarity < _LEAST_SIMILARITY
        return DOUBTFUL if is_doubtful else None

    def check_groups(self, files: FilePair, groups: Sequence[Group], matches: Sequence[Match]) -> None:
        """Refuse two texts that share little. Texts on one topic share a sentence or two, which prove nothing."""
        is_sure = [_is_sure(group, match) for group, match in zip(groups, matches, strict=True)]
        share = _translated_share(groups, is_sure)
        least = _LEAST_SHARE_OF_FEW if sum(is_sure) < _FEW else _LEAST_SHARE
        if share >= least or _longest_run(groups, is_sure) >= _LONG_RUN:
            return
        names = f"{files.source} and {files.target}"
        if 2 * sum(group.left_out == UNTRANSLATED for group in groups) > len(groups):
            raise UserError(f"{names} have nearly the same text. Give a document and its translation.")
        raise UserError(
            f"{names} are not translations of each other: {share:.0%} of the shorter one has a counterpart in the "
            "other. Check that they are the same document, with its parts in the same order."
        )


def _is_sure(group: Group, match: Match) -> bool:
    return not group.left_out and match.probability >= _SURE_PROBABILITY and match.similarity >= _SURE_SIMILARITY


def _translated_share(groups: Sequence[Group], is_sure: Sequence[bool]) -> float:
    """Return how much of the shorter text is surely translated. Copies count neither way."""
    sure, whole = [0, 0], [0, 0]
    for group, counts in zip(groups, is_sure, strict=True):
        for side, text in enumerate((group.source, group.target)):
            whole[side] += len(text) * (group.left_out != UNTRANSLATED)
            sure[side] += len(text) * counts
    return max(part / max(total, 1) for part, total in zip(sure, whole, strict=True))


def _longest_run(groups: Sequence[Group], is_sure: Sequence[bool]) -> int:
    """Return the source characters of the longest passage that is surely translated, such as one shared chapter."""
    longest = length = others = 0
    for group, counts in zip(groups, is_sure, strict=True):
        others = 0 if counts else others + 1
        length = 0 if others > _LONGEST_BREAK else length + len(group.source) * counts
        longest = max(longest, length)
    return longest


def _sample(texts: list[str]) -> list[str]:
    long = [text for text in texts if len(text.encode()) >= _SHORTEST_SAMPLED]
    return long[:: len(long) // _SAMPLED_SENTENCES + 1]


def _wrong_sides(checks: PairLanguages, samples: list[list[str]]) -> list[bool]:
    counts = [
        sum(checks.is_in_wrong_language(text, "") for text in samples[0]),
        sum(checks.is_in_wrong_language("", text) for text in samples[1]),
    ]
    return [count > 0 and count >= _MOSTLY * len(sample) for count, sample in zip(counts, samples, strict=True)]
