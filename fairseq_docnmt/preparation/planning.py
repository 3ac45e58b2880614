"""Deciding each language's pipeline and dictionary: given by the user, taken from `--like`, or learned."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from textwrap import shorten

from fairseq.data import Dictionary

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.data.languages import Languages, Side, read_dictionary
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.preparation.options import DEFAULT_VOCAB_SIZE, PrepareOptions
from fairseq_docnmt.preparation.workers import CHUNK_LINES
from fairseq_docnmt.text.bpe import BytePairs
from fairseq_docnmt.text.chunks import chunked
from fairseq_docnmt.text.pipeline import Pipeline
from fairseq_docnmt.text.sentencepieces import SentencePieces

logger = logging.getLogger(__name__)
_MOST_SHOWN = 200


@dataclass
class Plan:
    """One language's pipeline and dictionary, as far as they are known."""

    pipeline: Pipeline
    dictionary: Dictionary | None
    learns_truecase: bool

    @property
    def learns_subwords(self) -> bool:
        return self.pipeline.subword != "none" and self.pipeline.subword_model is None


def make_plans(options: PrepareOptions) -> list[Plan]:
    like = _read_like(options)
    given = [options.srcdict, options.tgtdict]
    plans = [_plan(options, language, like, path) for language, path in zip(options.languages, given, strict=False)]
    if options.joined_dictionary:
        _join(plans)
    if given_plans := [plan for plan, path in zip(plans, given, strict=False) if path and not like]:
        sides = (Side(plan.pipeline.language, plan.dictionary, plan.pipeline) for plan in given_plans)
        for plan, side in zip(given_plans, Languages(*sides).escaped_like_dictionaries().sides, strict=True):
            plan.pipeline = side.text_pipeline
    for plan in plans:
        language = plan.pipeline.language
        if plan.dictionary and plan.learns_subwords:
            raise UserError(
                f"Newly learned subwords would not match the given {language} dictionary. Add the --spm-model or "
                "--bpe-codes that it was made with, or `--subword none` for text that is split already."
            )
        if not options.trainpref and (plan.dictionary is None or plan.learns_truecase):
            raise UserError(f"Nothing gives the {language} pipeline and dictionary. Add --trainpref or --like.")
    return plans


def learn_pipelines(plans: list[Plan], options: PrepareOptions, sample: Callable[[str], Iterator[str]]) -> None:
    """Complete the plans from `sample(language)`, which gives tokenised training lines."""
    for plan in plans:
        if plan.learns_truecase:
            from fairseq_docnmt.text.moses import Truecaser  # sacremoses takes a second to import.

            plan.pipeline = replace(plan.pipeline, truecase_model=Truecaser.learn(sample(plan.pipeline.language)))
    learners = [plan for plan in plans if plan.learns_subwords]
    is_joint = options.joined_dictionary or all(plan.pipeline.subword == "subword-nmt" for plan in learners)
    for group in [learners] if is_joint and learners else [[plan] for plan in learners]:
        lines = chain(*(map(plan.pipeline.truecase, sample(plan.pipeline.language)) for plan in group))
        learn = BytePairs.learn if group[0].pipeline.subword == "subword-nmt" else SentencePieces.learn
        model = learn(lines, options.vocab_size or DEFAULT_VOCAB_SIZE)
        for plan in group:
            plan.pipeline = replace(plan.pipeline, subword_model=model)


def grow_vocabularies(plans: list[Plan], lines_of: Callable[[str], Iterator[str]]) -> None:
    """Append what the training text needs to an imported model's dictionaries, so that none of it is `<unk>`."""
    growing = [plan for plan in plans if plan.pipeline.added_characters is not None]
    is_shared = len(growing) == 2 and growing[0].dictionary == growing[1].dictionary
    tokens: dict[str, set[str]] = {plan.pipeline.language: set() for plan in growing}
    for plan in growing:
        for lines in chunked(lines_of(plan.pipeline.language), CHUNK_LINES):
            tokens[plan.pipeline.language].update(*plan.pipeline.segment(lines))
    before = [Side(plan.pipeline.language, plan.dictionary or Dictionary(), plan.pipeline) for plan in growing]
    after = [side.grown_by(sorted(tokens[side.language])) for side in before]
    if is_shared:  # Tied embeddings need one dictionary.
        shared = after[0].with_symbols(after[1].dictionary.symbols).dictionary
        characters = "".join(side.text_pipeline.added_characters or "" for side in after)
        after = [replace(side, dictionary=shared).grown_by(list(characters)) for side in after]
    for plan, old, new in zip(growing, before, after, strict=True):
        plan.pipeline, plan.dictionary = new.text_pipeline, plan.dictionary and new.dictionary
        if plan.dictionary and (added := new.dictionary.symbols[len(old.dictionary) :]):
            logger.info(f"{old.language}: appended {len(added)} tokens: {shorten(' '.join(added), _MOST_SHOWN)}")


def _read_like(options: PrepareOptions) -> dict[str, Side]:
    if options.like is None:
        return {}
    if Path(options.like).is_dir():
        languages = DataFolder(options.like).languages() if DataFolder(options.like).manifest else None
    else:
        languages = Checkpoint(options.like).languages
    if languages is None or languages.source.pipeline is None:
        raise UserError(
            f"{options.like} does not record how its text was prepared. In place of --like, give --srcdict and "
            "--tgtdict, with its --spm-model or --bpe-codes."
        )
    sides = {}
    for name in options.languages:
        if side := languages.side(name):
            sides[name] = Side(name, side.dictionary, replace(side.text_pipeline, language=name))
    # An imported model's subwords cannot be learned anew for one side alone.
    if len(sides) < (len(options.languages) if languages.source.can_grow and languages.target else 1):
        raise UserError(f"{options.like} is for {languages.name}, not {'-'.join(options.languages)}. Check -s and -t.")
    _refuse_contradictions(options, list(sides.values()))
    return sides


def _refuse_contradictions(options: PrepareOptions, sides: list[Side]) -> None:
    for pipeline in (side.text_pipeline for side in sides):
        contradictions = {
            "--subword": options.subword not in (None, pipeline.subword),
            "--moses": options.moses and not pipeline.moses,
            "--moses-escape": options.moses_escape and not pipeline.moses_escape,
            "--truecase": options.truecase and not pipeline.truecase_model,
            "--spm-model": options.spm_model,
            "--bpe-codes": options.bpe_codes,
            "--vocab-size": options.vocab_size and len(sides) == len(options.languages),
        }
        for flag, contradicts in contradictions.items():
            if contradicts:
                raise UserError(f"{flag} would change the pipeline that --like takes from {options.like}. Drop one.")


def _plan(options: PrepareOptions, language: str, like: dict[str, Side], dictionary_path: str | Path | None) -> Plan:
    dictionary = read_dictionary(dictionary_path) if dictionary_path else None
    if language in like:
        inherited = None if options.new_dictionaries else like[language].dictionary
        return Plan(like[language].text_pipeline, dictionary or inherited, learns_truecase=False)
    if like:  # The other language of a monolingual folder takes the same steps, learned from its own text.
        other = next(iter(like.values())).text_pipeline
        same_steps = Pipeline(language, other.subword, other.moses, other.moses_escape)
        return Plan(same_steps, dictionary, bool(other.truecase_model))
    model_path = options.spm_model or options.bpe_codes
    model = Path(model_path).read_bytes() if model_path else None
    pipeline = Pipeline(language, options.subword_kind or "sentencepiece", options.moses, options.moses_escape, model)
    if model_path:
        try:
            pipeline.encode(["check"])
        except UserError as error:
            raise UserError(f"{model_path}: {error}") from None
    return Plan(pipeline, dictionary, options.truecase)


def _join(plans: list[Plan]) -> None:
    dictionaries = [plan.dictionary for plan in plans if plan.dictionary]
    if any(dictionary != dictionaries[0] for dictionary in dictionaries):
        raise UserError(
            "--joined-dictionary needs one dictionary, but two different ones are given. Give only --srcdict, or add "
            "--new-dictionaries to --like."
        )
    model = next((plan.pipeline.subword_model for plan in plans if plan.pipeline.subword_model), None)
    for plan in plans if dictionaries else []:
        plan.dictionary = dictionaries[0]
        if plan.learns_subwords:
            plan.pipeline = replace(plan.pipeline, subword_model=model)
