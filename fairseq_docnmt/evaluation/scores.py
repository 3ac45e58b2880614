"""BLEU, chrF and document BLEU of several systems on one test set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypedDict

import numpy as np
from sacrebleu.metrics import CHRF

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation import quotes
from fairseq_docnmt.evaluation.bleu import make_bleu
from fairseq_docnmt.evaluation.consistency import TermConsistency
from fairseq_docnmt.evaluation.significance import bootstrap_interval, paired_bootstrap
from fairseq_docnmt.markup.glossary import Glossary, GlossarySource
from fairseq_docnmt.text.lines import compose


@dataclass(frozen=True)
class SystemScore:
    name: str
    bleu: float
    chrf: float
    d_bleu: float | None
    """BLEU with each document as one segment (Liu et al. 2020); None without documents."""
    p_value: float | None
    """The significance of the difference in BLEU from the first system; None for that system."""
    consistency: float | None = None
    """LTCR, from 0 to 100; None without a source."""
    glossary: float | None = None
    """The percentage of the terms due that appear; None without a glossary, or if none is due."""
    bleu_interval: tuple[float, float] | None = None
    """With `confidence`, BLEU's 95% interval."""


@dataclass(frozen=True)
class Scores:
    systems: list[SystemScore]
    signatures: dict[str, str]
    sentences: int
    documents: int | None
    reference_consistency: float | None = None


class BleuKeywords(TypedDict, total=False):
    """The keywords of `score` that choose a variant of BLEU."""

    bleu: str
    lowercase: bool
    tokenize: str | None
    straight_quotes: bool


class ScoreKeywords(BleuKeywords, total=False):
    terms: Collection[str] | None
    glossary: GlossarySource | None
    confidence: bool


def score(
    systems: Mapping[str, Sequence[str]] | Sequence[tuple[str, Sequence[str]]],
    references: Sequence[Sequence[str]],
    *,
    document_starts: Sequence[int] | None = None,
    source: Sequence[str] | None = None,
    terms: Collection[str] | None = None,
    bleu: str = "sacrebleu",
    lowercase: bool = False,
    tokenize: str | None = None,
    straight_quotes: bool = False,
    glossary: GlossarySource | None = None,
    confidence: bool = False,
    languages: tuple[str | None, str | None] = (None, None),
) -> Scores:
    """Score each system's lines against one or more references, each a list of lines. `languages`, of the source and
    the target, choose a glossary's columns and its plurals."""
    named = list(systems.items() if isinstance(systems, Mapping) else systems)
    _check_lengths([*named, *([("The source", source)] if source else [])], references)

    references = [quotes.normalize_for_scoring(reference, straight_quotes) for reference in references]
    metric, chrf = make_bleu(bleu, lowercase, tokenize, references[0]), CHRF(lowercase=lowercase)

    if source is None and (terms is not None or glossary is not None):
        raise UserError(
            f"{'Glossary terms' if terms is None else '--terms'} are looked for in the source. Add --source."
        )
    sources, consistency = list(map(compose, source or ())), None
    if source is not None and document_starts is not None:
        consistency = TermConsistency(sources, references, document_starts, terms)
    elif source is not None and (glossary is None or terms is not None):
        raise UserError("Term consistency is measured within documents. Add --docids, or blank lines between them.")
    due = None if glossary is None else Glossary.load(glossary, *languages)

    def from_statistics(statistics: Sequence[int]) -> float:
        return metric._compute_score_from_stats(list(statistics)).score

    results: list[SystemScore] = []
    for name, lines in named:
        lines = quotes.normalize_for_scoring(lines, straight_quotes)
        quotes.warn_of_other_quotes(name, lines, references[0])
        statistics = np.array(metric._extract_corpus_statistics(lines, references))
        if not results:
            baseline = statistics
        d_bleu = None
        if document_starts is not None:
            whole = [_join_documents(text, document_starts) for text in (lines, *references)]
            d_bleu = metric.corpus_score(whole[0], whole[1:]).score
        result = SystemScore(
            name,
            bleu=from_statistics(statistics.sum(0).tolist()),
            chrf=chrf.corpus_score(lines, references).score,
            d_bleu=d_bleu,
            p_value=paired_bootstrap(baseline, statistics, from_statistics) if results else None,
            consistency=consistency.ratio(lines) if consistency else None,
            glossary=due.share_in(sources, lines) if due else None,
            bleu_interval=bootstrap_interval(statistics, from_statistics) if confidence else None,
        )
        results.append(result)
    variant = "" if bleu == "sacrebleu" else f"as:{bleu}|"
    mark = quotes.SIGNATURE * straight_quotes
    signatures = {"bleu": f"{variant}{metric.get_signature()}{mark}", "chrf": f"{chrf.get_signature()}{mark}"}
    documents = None if document_starts is None else len(document_starts)
    of_reference = consistency.ratio(references[0]) if consistency else None
    return Scores(results, signatures, len(references[0]), documents, of_reference)


def corpus_bleu(
    lines: Sequence[str],
    references: Sequence[Sequence[str]],
    tokenize: str | None = None,
    bleu: str = "sacrebleu",
    straight_quotes: bool = False,
) -> float:
    """BLEU alone, as `score` gives it. chrF would cost several times as much."""
    _check_lengths([("The translation", lines)], references)
    references = [quotes.normalize_for_scoring(reference, straight_quotes) for reference in references]
    metric = make_bleu(bleu, False, tokenize, references[0])
    return metric.corpus_score(quotes.normalize_for_scoring(lines, straight_quotes), references).score


def _check_lengths(named: Sequence[tuple[str, Sequence[str]]], references: Sequence[Sequence[str]]) -> None:
    if not references or not references[0]:
        raise UserError("The reference is empty. Scoring needs at least one sentence.")
    size = len(references[0])
    for name, lines in [*named, *(("A further reference", lines) for lines in references)]:
        if len(lines) != size:
            raise UserError(f"{name} has {len(lines)} lines but the reference has {size}. They must be equal.")


def _join_documents(lines: Sequence[str], starts: Sequence[int]) -> list[str]:
    return [" ".join(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]
