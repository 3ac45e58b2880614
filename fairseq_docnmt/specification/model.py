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

    @property
    def own_symbols(self) -> tuple[str, ...]:
        """Tokens for which the model needs a row, whether or not the dictionaries of its data have them."""
        return *self.framing.tokens, *([BREAK] if self.context.uses_break else [])

    def summary(self) -> list[str]:
        """What sets it apart from a stock sentence model, in words."""
        return self.context.summary()

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ModelSpec":
        groups = {"framing": Framing, "parts": Parts, "context": ContextUse}
        return cls(**{key: groups[key](**value) if isinstance(value, dict) else value for key, value in state.items()})
