"""A Hugging Face model as one of ours."""

import logging
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fairseq_docnmt.checkpoints.checkpoint import SOURCE_EMBEDDING, TARGET_EMBEDDING
from fairseq_docnmt.checkpoints.corrections import longest_output
from fairseq_docnmt.checkpoints.record import Origin
from fairseq_docnmt.checkpoints.vocabulary import is_per_token, writes_target
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import Languages, Side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange import hub
from fairseq_docnmt.exchange.families.family import Direction, Family
from fairseq_docnmt.exchange.imported_state import imported_state
from fairseq_docnmt.exchange.token_map import START, UNKNOWN, TokenMap
from fairseq_docnmt.exchange.tokenizer_files import subword_model
from fairseq_docnmt.models.factory import build_model, completed, vocabulary_of
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.search.reference_scores import target_log_probs
from fairseq_docnmt.specification.framing import END, Framing
from fairseq_docnmt.specification.model import ModelSpec
from fairseq_docnmt.text.language_names import same_tag, standard_tag
from fairseq_docnmt.text.pipeline import Pipeline

if TYPE_CHECKING:
    from transformers import PreTrainedModel

logger = logging.getLogger(__name__)

OUTPUT_WEIGHT, OUTPUT_BIAS = "decoder.output_projection.weight", "decoder.output_projection.bias"
_PROBE = "The 12 small dogs ran home, and then they slept."
_TOLERANCE = 0.01
"""In nats. Rounding stays far below it, and a wrong part far above."""


def from_huggingface(name: str, direction: Direction) -> dict[str, Any]:
    folder = hub.fetch_settings(name)
    family = hub.open_family(folder, name)
    direction = family.complete(direction)
    if not (direction.source and direction.target):
        raise UserError(f"{name} does not name one pair of languages. Give it with -s and -t.")
    if direction.prefix is not None and family.model_type != "t5":
        raise UserError(f"--prefix is for T5. {name} takes its languages from -s and -t.")
    framing, parts = family.frame(direction), family.parts()
    maps = [TokenMap.of(family, is_target) for is_target in (False, True)]
    if unread := [token for token in framing.source_start if token not in maps[0].vocabulary]:
        raise UserError(f"{name} cannot read `{unread[0]}` in the words of its task. Give others with --prefix.")
    names = [_name_of(direction.source), _name_of(direction.target)]
    if names[0] == names[1]:
        raise UserError(f"{direction.source} and {direction.target} are one language. Check -s and -t.")
    languages = Languages(*(_side(family, folder, names[side], maps[side], bool(side)) for side in (0, 1)))
    original = hub.load_model(family, folder)
    _settle_output_layer(family, original)
    parts = replace(parts, tying=_tying(family, original.state_dict(), maps), output_bias=True)
    our_framing = _in_our_symbols(framing, maps, _forbidden(family, original, maps[1]))
    limit = longest_output(family.config.to_dict())
    spec = ModelSpec(framing=our_framing, parts=parts, family=family.model_type, longest_output=limit)
    settings = completed(Namespace(arch="sentence_transformer", **family.sizes(), **parts.flags()))
    with torch.random.fork_rng(devices=[]):
        model = build_model(settings, spec, languages).eval()
    _copy_weights(family, original, model, maps, vocabulary_of(spec, languages))
    _require_agreement(family, original, model, languages, maps, family.prompt(direction))
    files = {file: (folder / file).read_bytes() for file in hub.SMALL_FILES if (folder / file).exists()}
    origin = Origin(name=name, files=files, prompt=family.prompt(direction), asked_target=direction.target)
    return imported_state(settings, spec, languages, model.state_dict(), {"data": name}, origin)


def _name_of(language: str) -> str:
    """The standard tag in place of a model's own code. `pt_BR` stays, since the user's files may be named so."""
    tag = standard_tag(language)
    return language if same_tag(tag, language) else tag


def _side(family: Family, folder: Path, language: str, tokens: TokenMap, is_target: bool) -> Side:
    model = subword_model(family, folder, is_target)
    pipeline = Pipeline(language, "sentencepiece", subword_model=model, added_characters="")
    added = {token.content for token in family.tokenizer.added_tokens_decoder.values()} - family.control_tokens()
    if not is_target and (unread := sorted(token for token in added if not pipeline.subwords.knows(token))):
        logger.warning(
            f"{family.name} adds {len(unread)} tokens to its subwords, such as {unread[0]}. They are split like any text"
        )
    return Side(pipeline.language, tokens.dictionary(), pipeline)


def _forbidden(family: Family, original: "PreTrainedModel", tokens: TokenMap) -> list[str]:
    settings = original.generation_config
    rows = [*(words[0] for words in settings.bad_words_ids or [] if len(words) == 1), *(settings.suppress_tokens or [])]
    rows += [tokens.vocabulary[token] for token in family.control_tokens() if token in tokens.vocabulary]
    named = {tokens.symbols[row] for row in rows if row < len(tokens.symbols)}
    return sorted({START, UNKNOWN, *tokens.fillers(), *named} - {END})


def _in_our_symbols(framing: Framing, maps: list[TokenMap], forbidden: list[str]) -> Framing:
    source, target = (tokens.symbol_of for tokens in maps)
    start, end = tuple(map(source, framing.source_start)), tuple(map(source, framing.source_end))
    return Framing(start, end, tuple(map(target, framing.decoder_start)), tuple(forbidden))


def _settle_output_layer(family: Family, original: "PreTrainedModel") -> None:
    """Where the settings tie the output layer to the embedding and the weights do not, transformers takes the weights."""
    embedding, output = original.get_decoder().embed_tokens, original.lm_head
    if not (family.follows_tying and family.config.tie_word_embeddings) or torch.equal(embedding.weight, output.weight):
        return
    conflict = f"{family.name} has an lm_head.weight of its own, although its settings tie it to the embedding."
    cure = 'If it was trained so, set "tie_word_embeddings" to false in config.json'
    if family.model_type != "marian":
        raise UserError(f"{conflict} {cure}; if not, take that weight out of its file.")
    logger.warning(f"{conflict} Some conversions from Marian left such a one by mistake, so it is dropped. {cure}")
    output.weight = embedding.weight


def _tying(family: Family, theirs: dict[str, Tensor], maps: list[TokenMap]) -> str:
    """From the weights, since config.json says it in several ways, and not always truly."""
    tables = (SOURCE_EMBEDDING, TARGET_EMBEDDING, OUTPUT_WEIGHT)
    source, target, output = (theirs[family.link(name).names[0]] for name in tables)
    is_output_tied = torch.equal(target, output)
    if maps[0].symbols == maps[1].symbols and torch.equal(source, target):
        return "all" if is_output_tied else "inputs"
    return "output" if is_output_tied else "none"


@torch.no_grad()
def _copy_weights(
    family: Family, original: "PreTrainedModel", model: Model, maps: list[TokenMap], vocabulary: Languages
) -> None:
    theirs, used = original.state_dict(), {family.shared_table}
    for name, parameter in model.named_parameters():
        if name == OUTPUT_BIAS:
            value = theirs[family.output_bias][0] if family.output_bias else torch.zeros(len(maps[1].symbols))
        else:
            link = family.link(name)
            value = torch.cat([theirs[part] for part in link.names]).mul_(link.scale)
            used.update(link.names)
        if is_per_token(name):
            side = writes_target(name)
            value = maps[side].to_ours(value, vocabulary.sides[side].dictionary)
        parameter.copy_(value)
    # Marian stores its sinusoids as weights.
    left = [name for name, _ in original.named_parameters() if name not in used and "embed_" not in name]
    if left := [name for name in left if name != family.link(OUTPUT_WEIGHT).names[0]]:
        raise UserError(f"{family.name} has {left[0]}, which models of its family do not. It cannot be imported.")


@torch.no_grad()
def _require_agreement(
    family: Family, original: "PreTrainedModel", model: Model, languages: Languages, maps: list[TokenMap], prompt: str
) -> None:
    """A model may differ from its family in a way that nothing here looks for, so both score one sentence."""
    (source_ids,), (target_ids,) = (side.encode([_PROBE]) for side in languages.sides)
    example, batch_format = Example(source_ids, target_ids), model.batch_format
    source = maps[0].rows_of(batch_format.source(example), model.encoder.dictionary)
    target = maps[1].rows_of([*batch_format.decoder_start, *target_ids], model.decoder.dictionary)
    if source != family.tokenizer(prompt + _PROBE).input_ids:
        raise UserError(
            f"{family.name} cannot be imported: its tokenizer does not split text as its subword model does."
        )
    logits = original(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([target[:-1]])).logits[0]
    expected = logits.log_softmax(1).gather(1, torch.tensor(target[1:])[:, None])[-example.target_length :, 0]
    difference = (target_log_probs([model], [example])[0] - expected).abs().max().item()
    if not difference <= _TOLERANCE:
        raise UserError(
            f"{family.name} cannot be imported: it differs from other {family.model_type} models, and its "
            f"log-probabilities would be off by {difference:.2g}."
        )
