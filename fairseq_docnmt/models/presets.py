"""The three sizes of every Transformer here."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from fairseq.models import MODEL_REGISTRY, register_model_architecture
from fairseq.models.transformer import base_architecture

from fairseq_docnmt.fairseq_fixes import require_free_name


def _pre_norm(layers: int, width: int, inner_width: int, heads: int) -> dict[str, Any]:
    stack = {"layers": layers, "attention_heads": heads, "normalize_before": True}
    both = {f"{name}_{key}": value for name in ("encoder", "decoder") for key, value in stack.items()}
    # The decoder's widths follow the encoder's.
    return {**both, "encoder_embed_dim": width, "encoder_ffn_embed_dim": inner_width}


GIVEN = "given_settings"
"""Under a plain name, the setting that lists what was set before any default. The rest may come from a parent."""
TRANSFORMER_SIZES = {"": {}, "_small": _pre_norm(3, 256, 1024, 4), "_tiny": _pre_norm(2, 64, 128, 4)}


def register_sizes(
    model_name: str,
    sizes: dict[str, dict[str, Any]] = TRANSFORMER_SIZES,
    base: Callable[[Namespace], None] = base_architecture,
    **defaults: Any,
) -> None:
    """Register one architecture for each size, under the model's name and the size's suffix."""
    require_free_name(MODEL_REGISTRY, model_name)
    for suffix, size in sizes.items():
        preset = partial(_apply, {**defaults, **size}, base, is_plain=not suffix)
        register_model_architecture(model_name, model_name + suffix)(preset)


def _apply(preset: dict[str, Any], base: Callable[[Namespace], None], args: Namespace, is_plain: bool) -> None:
    if is_plain and isinstance(args, Namespace) and not hasattr(args, GIVEN):
        setattr(args, GIVEN, [key for key, value in vars(args).items() if value is not None and value is not False])
    for key, value in preset.items():
        if getattr(args, key, None) is None:  # The user's flags win.
            setattr(args, key, value)
    base(args)
