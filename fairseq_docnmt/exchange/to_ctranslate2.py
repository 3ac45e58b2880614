"""A model for CTranslate2, through its own converters."""

import tempfile
from argparse import Namespace
from dataclasses import fields, is_dataclass
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from fairseq.models.transformer import TransformerConfig

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.checkpoints.files import write_state
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange import hub
from fairseq_docnmt.exchange.families import Family
from fairseq_docnmt.exchange.to_fairseq import plain_state
from fairseq_docnmt.exchange.to_huggingface import write_huggingface
from fairseq_docnmt.exchange.token_map import TokenMap
from fairseq_docnmt.modules.allow_lists import STOCK_TRANSFORMER, unlisted_part_of_transformer
from fairseq_docnmt.modules.silent_rows import SILENCE

if TYPE_CHECKING:
    from ctranslate2.specs import TransformerSpec


def write_ctranslate2(checkpoint: Checkpoint, languages: Languages, folder: Path) -> None:
    """`folder` must hold the dictionaries."""
    if not find_spec("ctranslate2"):
        raise UserError("CTranslate2 is not installed. Install it with `pip install ctranslate2`.")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            if checkpoint.spec.family:
                _convert_imported(checkpoint, Path(scratch), folder)
            else:
                _convert_stock(checkpoint, languages, Path(scratch), folder)
        except (ValueError, NotImplementedError) as error:
            raise UserError(f"CTranslate2 cannot run {checkpoint}: {' '.join(str(error).split())}") from None


def _convert_stock(checkpoint: Checkpoint, languages: Languages, scratch: Path, folder: Path) -> None:
    from ctranslate2.converters import FairseqConverter

    state = plain_state(checkpoint, languages)
    model = checkpoint.build_model()
    if part := unlisted_part_of_transformer(model, STOCK_TRANSFORMER):
        raise UserError(
            f"CTranslate2 runs only plain Transformers, and would leave out {part} of {checkpoint}. Use --to fairseq."
        )
    # Its converter wants the settings as fairseq-train's command line leaves them.
    flags = state["cfg"]["model"]
    if not isinstance(checkpoint.model_config, Namespace):
        flags = {**_flat(model.cfg), **state["cfg"]["task"]}
        flags |= {"_name": "transformer", "arch": "transformer", "task": "translation"}
    write_state({**state, "args": Namespace(**flags)}, scratch / "model.pt")
    FairseqConverter(str(scratch / "model.pt"), str(folder)).convert(str(scratch / "converted"))
    for path in (scratch / "converted").iterdir():
        path.rename(folder / path.name)


def _flat(config: Any) -> dict[str, Any]:
    """fairseq-hydra-train nests the settings of encoder and decoder."""
    settings = TransformerConfig.from_namespace(config)
    nested = {key: getattr(settings, key) for key in (field.name for field in fields(TransformerConfig))}
    for group in ("encoder", "decoder", "quant_noise"):
        inner = nested.pop(group)
        names = [field.name for field in fields(inner)] if is_dataclass(inner) else list(inner)
        nested |= {f"{group}_{key}": getattr(inner, key) for key in names}
    return {key: str(value) if isinstance(value, Enum) else value for key, value in nested.items()}


def _convert_imported(checkpoint: Checkpoint, scratch: Path, folder: Path) -> None:
    family = write_huggingface(checkpoint, scratch)
    with hub.quiet_transformers():
        spec = _specification(family, hub.load_model(family, scratch), checkpoint)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))
    for path in scratch.iterdir():
        if path.name in hub.TOKENIZER_FILES:
            path.rename(folder / path.name)


def _specification(family: Family, model: Any, checkpoint: Checkpoint) -> "TransformerSpec":
    """CTranslate2's loader gives the weights. What it guesses of tokens, we know."""
    from ctranslate2.converters import transformers as loaders

    loader = getattr(loaders, family.ctranslate2_loader)()
    # It takes Marian's start token for a row of zeros, and drops it. After training it is not.
    loader._remove_pad_weights = lambda spec: None
    parts = family.parts()
    model.config.normalize_before, model.config.normalize_embedding = parts.encoder_norm_first, parts.embedding_norm
    with torch.no_grad():
        spec = loader.get_model_spec(model)
    spec.decoder.start_from_zero_embedding = False
    maps = [TokenMap.of(family, is_target) for is_target in (False, True)]
    source, target = (_tokens(tokens) for tokens in maps)
    spec.register_source_vocabulary(source)
    spec.register_target_vocabulary(target)
    framing, tokenizer = checkpoint.spec.framing, family.tokenizer
    spec.config.eos_token, spec.config.unk_token = tokenizer.eos_token, tokenizer.unk_token
    spec.config.bos_token = tokenizer.bos_token or tokenizer.pad_token
    spec.config.decoder_start_token = target[maps[1].symbols.index(framing.decoder_start[0])]
    spec.config.layer_norm_epsilon = parts.rms_epsilon
    silent = set(framing.never_written) - set(framing.decoder_start[1:])
    bias = torch.tensor([SILENCE * (symbol in silent) for symbol in maps[1].symbols])
    spec.decoder.projection.bias = bias + (model.final_logits_bias[0] if family.output_bias else 0)
    return spec


def _tokens(tokens: TokenMap) -> list[str]:
    """As the tokenizer spells them, where it has them."""
    theirs = {row: token for token, row in tokens.vocabulary.items()}
    return [theirs.get(row, symbol) for row, symbol in enumerate(tokens.symbols)]
