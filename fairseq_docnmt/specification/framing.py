"""The tokens that a model expects around each sentence."""

from dataclasses import dataclass

END = "</s>"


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
