"""Giving a sentence Transformer a context window, which changes its input and none of its weights."""

from dataclasses import replace

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.document_model import can_train_packed
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.allow_lists import PACKED, unlisted_part_of_transformer


def set_window(model: Model, sentences: int | None) -> None:
    """Settle a model's window as it is loaded. None keeps the one that it was trained with."""
    if sentences is None:
        return
    was_trained = bool(model.spec.context.window) and not model.batch_format.window_is_untrained
    context, is_untrained = replace(model.spec.context, window=sentences), bool(sentences) and not was_trained
    model.spec = replace(model.spec, context=context)
    model.batch_format = replace(model.batch_format, context=context, window_is_untrained=is_untrained)
    require_window_fits(model)


def require_window_fits(model: Model, *, is_training: bool = False) -> None:
    context = model.spec.context
    if not context.window:
        return
    if context.uses_break:
        raise _refusal(model, "concatenates its own context")
    if context.is_built_in:
        raise _refusal(model, "reads its own context")
    if model.spec.parts is None:
        raise _refusal(model, "is no Transformer")
    if part := unlisted_part_of_transformer(model, PACKED):
        raise _refusal(model, f"has {part}, which the window does not compute")
    if is_training and (context.predicts or not can_train_packed(model)):
        raise UserError(
            "--context-window trains --arch sentence_transformer or context_encoder_transformer, without layer drop, "
            f"--checkpoint-activations or --left-pad-target. Change this {model.arch}, or drop the flag."
        )


def _refusal(model: Model, reason: str) -> UserError:
    return UserError(f"--context-window is for sentence Transformers, but this {model.arch} {reason}. Drop the flag.")
