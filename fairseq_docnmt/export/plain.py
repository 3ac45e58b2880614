"""A checkpoint as stock fairseq would have written it."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from fairseq.models.fconv import FConvModel
from fairseq.tasks.translation import TranslationConfig

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.context_encoder import ContextEncoderTransformer
from fairseq_docnmt.tasks.config import DocumentTranslationConfig

_OUR_FLAGS = {field.name for field in fields(DocumentTranslationConfig)} - {
    field.name for field in fields(TranslationConfig)
}
_OUR_FLAGS |= {"context_sides", "predict_target", "prev_weight", "next_weight", "context_weight"}
_CRITERION = "label_smoothed_cross_entropy"


def stock_architecture(checkpoint: Checkpoint, model: Any) -> str:
    """The name under which stock fairseq builds the model as it is at test time."""
    if not getattr(model, "translates", True):
        reason = "it predicts neighbours and does not translate"
    elif model.batch_format.context.needed_to_translate:
        reason = "it reads neighbouring sentences, which other toolkits would not give it"
    elif isinstance(model, ContextEncoderTransformer):
        reason = "it adds two further encoders to its input, which stock Transformers do not have"
    elif type(model).__module__.startswith("fairseq_docnmt."):
        return "transformer"
    else:
        return "fconv" if isinstance(model, FConvModel) else checkpoint.arch
    raise UserError(
        f"{checkpoint} cannot be exported: {reason}. Sentence Transformers, joint models and fconv can be; use this one "
        "with `docnmt translate` or fairseq-generate."
    )


def plain_state(checkpoint: Checkpoint, languages: Languages) -> dict[str, Any]:
    """Of plain containers alone, so that torch loads it with `weights_only`, unlike fairseq's own checkpoints."""
    model = checkpoint.build_model(languages)
    arch = stock_architecture(checkpoint, model)
    task = {"source_lang": languages.source.language, "target_lang": languages.output.language, "data": "."}
    config = checkpoint.model_config
    if isinstance(config, Namespace):
        settings = {key: value for key, value in vars(config).items() if key not in _OUR_FLAGS and _is_plain(value)}
        config = {**settings, **task, "task": "translation", "criterion": _CRITERION, "user_dir": None, "arch": arch}
    else:
        config = dict(checkpoint.state["cfg"]["model"])
    stored = {key: value for key, value in (checkpoint.state.get("cfg") or {}).items() if isinstance(value, dict)}
    return {
        "args": None,
        "cfg": {
            **stored,
            "common": {**stored.get("common", {}), "user_dir": None},
            "model": {**config, "_name": arch},
            "task": {"_name": "translation", **task},
            "criterion": {"_name": _CRITERION, "sentence_avg": False},
        },
        "model": {
            name: value for name, value in model.state_dict().items() if name.startswith(("encoder.", "decoder."))
        },
        "optimizer_history": [
            {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": checkpoint.updates}
        ],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, str | int | float | None)
    )
