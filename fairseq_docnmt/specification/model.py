"""The specification of a model."""

from dataclasses import asdict, dataclass
from typing import Any

from fairseq_docnmt.specification.context import ContextUse
from fairseq_docnmt.specification.framing import Framing
from fairseq_docnmt.specification.parts import Parts
from fairseq_docnmt.text.pipeline import BREAK

RECORD_KEY = "docnmt"
"""The entry of a checkpoint's `task_state` that holds the specification, and all else that our tasks store."""


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """With fairseq's own settings, which give the architecture and its sizes, this is all that defines a model."""

    translates: bool = True
    """False for a model that only predicts neighbours."""
    framing: Framing = Framing()
    parts: Parts | None = None
    """None for anything but a Transformer."""
    context: ContextUse = ContextUse()
    family: str | None = None
    """Of an imported model and its children: marian, m2m_100, mbart or t5."""
    longest_output: int | None = None
    """The number of tokens at which the model stops writing, finished or not, although it has positions for more."""
    lora_rank: int = 0
    """Of the adapters that the checkpoint keeps beside its frozen weights."""

    @property
    def own_symbols(self) -> tuple[str, ...]:
        """Tokens for which the model needs a row, whether or not the dictionaries of its data have them."""
        return *self.framing.tokens, *([BREAK] if self.context.uses_break else [])

    def summary(self) -> list[str]:
        """What sets it apart from a stock sentence model, in words."""
        facts = {
            f"comes from a model of the {self.family} family": self.family,
            f"reads `{self.framing.shown_source}`": self.family,
            f"starts each output with the code {self.framing.target_code}": self.framing.target_code,
            f"writes at most {self.longest_output} tokens at a time": self.longest_output,
            f"has adapters of rank {self.lora_rank}": self.lora_rank,
        }
        return [*(fact for fact, holds in facts.items() if holds), *self.context.summary()]

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ModelSpec":
        groups = {"framing": Framing, "parts": Parts, "context": ContextUse}
        return cls(**{key: groups[key](**value) if isinstance(value, dict) else value for key, value in state.items()})
