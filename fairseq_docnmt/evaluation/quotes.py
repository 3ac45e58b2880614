"""Curly quotes and apostrophes, which BLEU counts as other words than straight ones."""

import logging
from collections.abc import Sequence

from fairseq_docnmt.text.lines import compose

logger = logging.getLogger(__name__)

SIGNATURE = "|quotes:straight"
_STRAIGHT = {**dict.fromkeys("‘’‚‛", "'"), **dict.fromkeys("“”„‟", '"')}
_TABLE = str.maketrans(_STRAIGHT)
_LEAST_MARKS = 5


def straighten(line: str) -> str:
    return line.translate(_TABLE)


def normalize_for_scoring(lines: Sequence[str], straight_quotes: bool) -> list[str]:
    """Compose the accents of each line, and straighten its quotes if asked to."""
    return [straighten(compose(line)) if straight_quotes else compose(line) for line in lines]


def warn_of_other_quotes(name: str, lines: Sequence[str], reference: Sequence[str]) -> bool:
    """If most of one's are curly, and most of the other's straight. Returns whether it warned."""
    ours, theirs = _usual_shape(lines), _usual_shape(reference)
    if not (ours and theirs) or ours == theirs:
        return False
    logger.warning(
        f"{name} has mostly {ours} quotes and apostrophes, and the reference {theirs} ones, which lowers the scores. "
        "--straight-quotes scores them alike"
    )
    return True


def _usual_shape(lines: Sequence[str]) -> str | None:
    text = "".join(lines)
    curly, straight = sum(map(text.count, _STRAIGHT)), text.count("'") + text.count('"')
    return None if curly + straight < _LEAST_MARKS else "curly" if curly > straight else "straight"
