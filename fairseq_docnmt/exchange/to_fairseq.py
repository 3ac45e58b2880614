"""A checkpoint as stock fairseq would have written it."""

from argparse import Namespace
from typing import Any

from fairseq.models.fconv import FConvModel
from fairseq.tasks.translation import TranslationConfig

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.checkpoints.files import STOCK_CRITERION, state_without_optimizer
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.flags import DocumentTranslationConfig
from fairseq_docnmt.models.document_model import DocumentTransformer
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.models.presets import GIVEN
from fairseq_docnmt.modules.allow_lists import STOCK_TRANSFORMER, unlisted_part_of_transformer
from fairseq_docnmt.specification.framing import Framing

_OUR_FLAGS = DocumentTranslationConfig.__dataclass_fields__.keys() - TranslationConfig.__dataclass_fields__.keys()
_OUR_FLAGS |= {"context_sides", "predict_target", "prev_weight", "next_weight", "context_weight", GIVEN}


def stock_architecture(checkpoint: Checkpoint, model: Model) -> str:
    """The name under which stock fairseq builds the model as it is at test time."""
    is_ours = isinstance(model, DocumentTransformer)
    if not model.spec.translates:
        reason = "it predicts neighbours and does not translate"
    elif model.spec.context.is_built_in:
        reason = "it reads neighbouring sentences, which other toolkits would not give it"
    elif model.spec.family:
        raise UserError(
            f"{checkpoint} cannot be exported: stock fairseq does not have the {model.spec.family} family. Use --to "
            "huggingface or --to ctranslate2."
        )
    elif model.spec.framing != Framing():
        reason = "it needs tokens around each sentence, which fairseq would not give it"
    elif is_ours and (part := unlisted_part_of_transformer(model, STOCK_TRANSFORMER)):
        reason = f"stock Transformers do not have {part}"
    elif is_ours and model.decoder.output_projection.bias is not None:
        reason = "stock Transformers do not have decoder.output_projection.bias"
    elif is_ours:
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
        flags = settings | task | {"task": "translation", "criterion": STOCK_CRITERION, "user_dir": None, "arch": arch}
    else:
        flags = dict(checkpoint.state["cfg"]["model"])
    stored = {key: value for key, value in (checkpoint.state.get("cfg") or {}).items() if isinstance(value, dict)}
    stored["common"] = {**stored.get("common", {}), "user_dir": None}
    stored |= {"model": {**flags, "_name": arch}, "task": {"_name": "translation", **task}}
    weights = {name: value for name, value in model.state_dict().items() if name.startswith(("encoder.", "decoder."))}
    return state_without_optimizer(stored, weights, checkpoint.updates)


def _is_plain(value: object) -> bool:
    return (
        all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, str | int | float | None)
    )
