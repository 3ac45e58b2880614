"""An imported model, or a child of one, as the Hugging Face folder that it came from."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fairseq_docnmt.checkpoints.checkpoint import SOURCE_EMBEDDING, Checkpoint
from fairseq_docnmt.checkpoints.record import Origin
from fairseq_docnmt.checkpoints.vocabulary import is_per_token, writes_target
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange import hub
from fairseq_docnmt.exchange.families.family import Family
from fairseq_docnmt.exchange.from_huggingface import OUTPUT_BIAS
from fairseq_docnmt.exchange.token_map import TokenMap
from fairseq_docnmt.exchange.tokenizer_files import add_tokens, mend_unknown_characters
from fairseq_docnmt.models.factory import vocabulary_of
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.modules.allow_lists import IMPORTED_TRANSFORMER, unlisted_part_of_transformer
from fairseq_docnmt.modules.silent_rows import SILENCE
from fairseq_docnmt.specification.framing import Framing

_ID_LISTS = ("bad_words_ids", "suppress_tokens", "begin_suppress_tokens")


def write_huggingface(checkpoint: Checkpoint, folder: Path) -> Family:
    """Returns the family as opened on `folder`."""
    origin, languages, model = _exportable(checkpoint)
    with tempfile.TemporaryDirectory() as name, hub.quiet_transformers():
        from safetensors.torch import save_file

        scratch = Path(name)
        for file in origin["files"].keys() & hub.SMALL_FILES:
            (scratch / file).write_bytes(origin["files"][file])
        family = _with_new_tokens(hub.open_family(scratch, str(checkpoint)), scratch, languages)
        _set_generation(family, scratch, model)
        _set_languages(family, model.spec.framing)
        family.tokenizer.save_pretrained(folder)
        if family.model_type == "t5":
            mend_unknown_characters(folder, languages.source.text_pipeline.subword_model or b"")
        for file in {hub.CONFIG, hub.GENERATION_CONFIG, *family.subword_files} & {
            path.name for path in scratch.iterdir()
        }:
            (folder / file).write_bytes((scratch / file).read_bytes())
        weights = _their_weights(family, model, vocabulary_of(model.spec, languages))
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        return hub.open_family(folder, str(folder))


def _exportable(checkpoint: Checkpoint) -> tuple[Origin, Languages, Model]:
    origin, languages = checkpoint.origin, checkpoint.languages
    if not (origin and languages and checkpoint.spec.family):
        raise UserError(
            f"{checkpoint} does not descend from a Hugging Face model, so transformers has no class for it. Use --to "
            "fairseq or --to ctranslate2."
        )
    model = checkpoint.build_model()
    if not model.spec.translates:
        reason = "it predicts neighbours and does not translate"
    elif model.spec.context.is_built_in:
        reason = "it reads neighbouring sentences, which other toolkits would not give it"
    elif part := unlisted_part_of_transformer(model, IMPORTED_TRANSFORMER):
        reason = f"its family does not have {part}"
    else:
        return origin, languages, model
    raise UserError(f"{checkpoint} cannot be exported: {reason}. Use it with `docnmt translate` or fairseq-generate.")


def _with_new_tokens(family: Family, folder: Path, languages: Languages) -> Family:
    """Add to the files in `folder` what `prepare --like` has appended."""
    added = []
    for is_target, side in enumerate(languages.sides):
        known = TokenMap.of(family, bool(is_target)).dictionary()
        if not side.can_grow or side.dictionary.symbols[: len(known)] != known.symbols:
            raise UserError(
                f"{family.name} cannot be exported: it has a {side.language} vocabulary of its own, for which its family "
                "has no tokenizer. Train on data from `docnmt prepare --like`, or use `docnmt translate`."
            )
        added.append(side.dictionary.symbols[len(known) :])
    if not any(added):
        return family
    place = add_tokens(family, folder, added, [side.text_pipeline.added_characters or "" for side in languages.sides])

    def moved(ids: Any) -> Any:
        return list(map(moved, ids)) if isinstance(ids, list) else ids and ids + len(added[1]) * (ids >= place)

    sizes = {"vocab_size": family.rows(False) + len(added[0]), "decoder_vocab_size": family.rows(True) + len(added[1])}
    for file in (hub.CONFIG, hub.GENERATION_CONFIG):
        settings = _read(folder / file)
        ids = {key: moved(value) for key, value in settings.items() if key.endswith("_token_id") or key in _ID_LISTS}
        _update(folder / file, {**ids, **{key: size for key, size in sizes.items() if key in settings}})
    return hub.open_family(folder, family.name)


def _set_generation(family: Family, folder: Path, model: Model) -> None:
    """So that `generate` needs no more arguments."""
    from transformers import GenerationConfig

    if not (folder / hub.GENERATION_CONFIG).exists():
        settings = GenerationConfig.from_model_config(_read(folder / hub.CONFIG)).to_diff_dict()
        (folder / hub.GENERATION_CONFIG).write_text(json.dumps(settings), encoding="utf-8")
    start, *forced = map(TokenMap.of(family, True).symbols.index, model.spec.framing.decoder_start)
    changes: dict[str, Any] = {"decoder_start_token_id": start, "max_length": family.sizes()["max_target_positions"]}
    if forced:
        changes["forced_bos_token_id"] = forced[0]
    if family.model_type == "marian":
        padding = [family.vocabulary(True)[family.tokenizer.pad_token]]
        others = [words for words in family.generation.get("bad_words_ids") or [] if words != padding]
        changes |= {"bad_words_ids": [padding, *others], "renormalize_logits": True}
    _update(folder / hub.GENERATION_CONFIG, changes)
    # An original in half precision would otherwise be loaded as one.
    _update(folder / hub.CONFIG, {key: "float32" for key in _read(folder / hub.CONFIG) if key.endswith("dtype")})


def _set_languages(family: Family, framing: Framing) -> None:
    """Give the tokenizer the codes that the model was trained with, whatever its languages are called now."""
    sides = {"src_lang": (*framing.source_start, *framing.source_end), "tgt_lang": framing.decoder_start}
    for key, tokens in sides.items():
        for code in [code for code, token in family.language_tokens().items() if token in tokens]:
            setattr(family.tokenizer, key, code)
            family.tokenizer.init_kwargs[key] = code


def _their_weights(family: Family, model: Model, vocabulary: Languages) -> dict[str, Tensor]:
    maps = [TokenMap.of(family, is_target) for is_target in (False, True)]
    weights: dict[str, Tensor] = {}
    for name, parameter in model.named_parameters():
        if not name.startswith(("encoder.", "decoder.")):
            continue  # A joint model's other decoders.
        value, side = parameter.detach(), writes_target(name)
        value = maps[side].to_theirs(value, vocabulary.sides[side].dictionary) if is_per_token(name) else value
        if name == OUTPUT_BIAS:
            if family.output_bias is None and value.any():
                raise UserError(f"{family.name} cannot be exported: its family does not have {name}.")
            if family.model_type == "marian":  # There `bad_words_ids` and `renormalize_logits` silence padding.
                value[maps[1].vocabulary[family.tokenizer.pad_token]] -= SILENCE
            weights |= {family.output_bias: value[None]} if family.output_bias else {}
            continue
        link = family.link(name)
        is_shared = name == SOURCE_EMBEDDING and model.encoder.embed_tokens is model.decoder.embed_tokens
        names = [family.shared_table] if is_shared else link.names
        weights |= dict(zip(names, map(torch.clone, (value / link.scale).chunk(len(names))), strict=True))
    return weights


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


def _update(path: Path, changes: dict[str, Any]) -> None:
    if path.exists():
        path.write_text(json.dumps({**_read(path), **changes}, indent=2) + "\n", encoding="utf-8")
