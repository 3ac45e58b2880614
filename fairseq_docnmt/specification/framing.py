"""The tokens that a model expects around each sentence."""

from dataclasses import dataclass

from fairseq_docnmt.text.sentencepieces import WORD_START

END = "</s>"
_STARTS = (END, "<s>", "<unk>")
"""What a decoder may start from that names no language."""


@dataclass(frozen=True)
class Framing:
    """The defaults are fairseq's. Tokens are spelled out, so that they survive a change of vocabulary."""

    source_start: tuple[str, ...] = ()
    """Before the source, such as the words of a task or a language's code."""
    source_end: tuple[str, ...] = (END,)
    decoder_start: tuple[str, ...] = (END,)
    """What the decoder reads before it writes: its start token, and then any forced ones."""
    never_written: tuple[str, ...] = ()
    """Tokens that search may not choose, such as `<unk>`, sentinels and the codes of languages."""

    @property
    def tokens(self) -> tuple[str, ...]:
        return *self.source_start, *self.source_end, *self.decoder_start

    @property
    def shown_source(self) -> str:
        """The frame of a source, for people to read: `>>pob<< TEXT </s>`."""
        before = "".join(self.source_start).replace(WORD_START, " ")
        return " ".join([before, "TEXT", *self.source_end]).strip()

    @property
    def target_code(self) -> str | None:
        """The token of a language with which each output starts, if there is one."""
        return None if self.decoder_start[-1] in _STARTS else self.decoder_start[-1]
