"""The way between raw text and a model's tokens in fairseq's commands."""

import logging
import re
from dataclasses import dataclass

from fairseq_docnmt.data.languages import Languages, Side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.fairseq_fixes import NOT_UTF8
from fairseq_docnmt.text.bpe import CONTINUES
from fairseq_docnmt.text.sentencepieces import WORD_START

logger = logging.getLogger(__name__)

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_JOINING = {"sentencepiece": ("sentencepiece",), "subword-nmt": ("subword_nmt", "@@ ", "@@")}
"""The values of fairseq's --post-process that undo each kind of subwords."""


@dataclass(frozen=True)
class TextCodec:
    """A checkpoint's pipelines, in the form of the object that fairseq calls `bpe`."""

    languages: Languages
    decodes: bool = True
    """False where --post-process has joined the subwords already."""

    def encode(self, line: str) -> str:
        line, source = line.removeprefix("\ufeff"), self.languages.source
        return line if _is_segmented(line, source) else " ".join(source.text_pipeline.encode([line])[0])

    def decode(self, tokens: str) -> str:
        return self.languages.output.text_pipeline.decode(tokens.split()) if self.decodes else tokens


def require_fitting_post_process(post_process: str | None, output: Side) -> None:
    """The wrong kind would leave subwords in the text, or take its spaces out."""
    fitting = _JOINING.get(output.text_pipeline.subword)
    if fitting and post_process not in (None, "none", *fitting):
        raise UserError(
            f"--post-process {post_process}, which is also --remove-bpe, does not undo this model's subwords. Drop "
            f"it, since the D- lines are text already, or use --post-process {fitting[0]}."
        )


def subwords_shown_by(side: Side) -> str | None:
    """Return the --post-process for a dictionary's subwords. It is the only record of those that other tools made."""
    symbols = side.dictionary.symbols
    if any(symbol.startswith(WORD_START) and symbol != WORD_START for symbol in symbols):
        return "sentencepiece"
    return "subword_nmt" if any(symbol.endswith(CONTINUES) and symbol.strip("@") for symbol in symbols) else None


def require_utf8(line: str) -> str:
    """Standard input may hand on other bytes as escapes, and UTF-16 as NULs."""
    if _NOT_TEXT.search(line):
        raise UserError(NOT_UTF8)
    return line


def check_readable(segmented: str, source: Side) -> None:
    """Refuse raw text for a model whose subwords are not known, and warn of tokens that it lacks."""
    unknown = [token for token in segmented.split() if token not in source.dictionary]
    if unknown and source.text_pipeline.subword == "none" and not _has_marks(segmented.split()):
        kind = subwords_shown_by(source)
        # With byte pairs, a line of common words has no marks either; but a rare word is then never left whole.
        if kind == "sentencepiece" or (kind and any(len(token) > 1 for token in unknown)):
            raise UserError(
                f"The model reads subwords, but the input is raw text: it has no token {unknown[0]!r}. Name its "
                f"subwords with --bpe {kind} and their file, or use `docnmt import`, whose checkpoint holds them."
            )
    if unknown:
        logger.warning(f"the model reads {', '.join(map(repr, dict.fromkeys(unknown)))} as <unk>")


def _has_marks(tokens: list[str]) -> bool:
    return any(token.startswith(WORD_START) or token.endswith(CONTINUES) for token in tokens)


def _is_segmented(line: str, source: Side) -> bool:
    """Whether the line is in the model's subwords already, as fairseq's own tasks want it."""
    tokens = line.split()
    return _has_marks(tokens) and all(token in source.dictionary for token in tokens)
