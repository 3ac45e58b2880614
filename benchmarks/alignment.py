"""Strict F1 of `docnmt align`, and the fitting of its weights. docs/alignment.md has the commands and the figures."""

import argparse
import json
import pickle
import random
import re
import tempfile
import time
import tracemalloc
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.feature_extraction.text import TfidfVectorizer

from fairseq_docnmt.alignment.align import align
from fairseq_docnmt.alignment.evidence import Evidence
from fairseq_docnmt.alignment.groups import Match, best_matches, match_sentences
from fairseq_docnmt.alignment.lattice import SHAPES, Lattice
from fairseq_docnmt.alignment.options import DEFAULT_ENCODER
from fairseq_docnmt.alignment.sentences import Encoded, Encoder, Unit, quantised, unit_length
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import read_lines
from fairseq_docnmt.text.words import sentence_spans

Group = tuple[tuple[int, ...], tuple[int, ...]]
CORPORA = ("bio-b", "docs-enfr", "novels-enfr", "ted-enfr")
FORCE = 50.0


class Case(NamedTuple):
    name: str
    texts: tuple[list[str], list[str]]
    gold: list[Group]


def strict_f1(golds: Sequence[Sequence[Group]], founds: Sequence[Sequence[Group]]) -> tuple[float, float, float]:
    """Return precision, recall and F1 as Vecalign counts them: a sentence without a partner counts in precision only."""
    right = found_count = recalled = gold_count = 0
    for gold, found in zip(golds, founds, strict=True):
        shared = set(gold) & set(found)
        right, found_count = right + len(shared), found_count + len(found)
        recalled, gold_count = recalled + sum(map(all, shared)), gold_count + sum(map(all, gold))
    precision, recall = right / max(found_count, 1), recalled / max(gold_count, 1)
    return precision, recall, 2 * precision * recall / max(precision + recall, 1e-9)


def read_gold(path: Path) -> list[Group]:
    """Each line is a group, as `[6]:[6, 7, 8]`, with lines counted from 0."""
    sides = (line.split(":") for line in read_lines(path) if line)
    return [(tuple(json.loads(side[0])), tuple(json.loads(side[1]))) for side in sides]


def gold_case(source: Path, target: Path, gold: Path) -> Case:
    return Case("dev article", (list(read_lines(source)), list(read_lines(target))), read_gold(gold))


def damaged_case(prefix: Path, count: int, seed: int = 1) -> Case:
    """Make two documents of a corpus's first pairs, with sentences joined on one side, and removed singly and in runs."""
    pairs = list(zip(read_lines(f"{prefix}.en"), read_lines(f"{prefix}.fr"), strict=True))[:count]
    chance, case = random.Random(seed), Case(f"{prefix.parent.name}/{prefix.name}", ([], []), [])

    def add(*sides: list[str]) -> None:
        ranges = [tuple(range(len(old), len(old) + len(new))) for old, new in zip(case.texts, sides, strict=True)]
        if all(ranges):
            case.gold.append((ranges[0], ranges[1]))
        else:
            case.gold.extend([((line,), ()) for line in ranges[0]] + [((), (line,)) for line in ranges[1]])
        for old, new in zip(case.texts, sides, strict=True):
            old += new

    def take(size: int) -> list[list[str]]:
        taken, pairs[:size] = pairs[:size], []
        return [[pair[side] for pair in taken] for side in (0, 1)]

    while pairs:
        draw, side = chance.random(), chance.randrange(2)
        if draw < 0.12:
            sides = take(chance.choice([2, 2, 2, 2, 3]))
            sides[side] = [_joined(sides[side])]
        elif draw < 0.16:
            sides = take(chance.choice([1, 1, 1, 1, 2, 8]))
            sides[side] = []
        elif draw < 0.175:  # Each side has a passage of its own in the same place.
            add(take(chance.choice([1, 2, 4]))[0], [])
            sides = [[], take(chance.choice([1, 2, 4]))[1]]
        else:
            sides = take(1)
            split = [_split(lines[0], language) for lines, language in zip(sides, ("en", "fr"), strict=True)]
            sides = split if min(map(len, split)) == 1 and max(map(len, split)) <= 4 else sides
        add(*sides)
    return case


def _joined(sentences: list[str]) -> str:
    """The seam is hidden, as it is where a translator has joined two sentences."""
    first, *others = sentences
    for other in others:
        first = re.sub(r"\s*[.!?:;]*$", ", ", first, count=1) + other[:1].lower() + other[1:]
    return first


def _split(text: str, language: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text, language)]


class CachedEncoder:
    """Keeps an encoder's vectors in a file of your own, so that a second run takes seconds."""

    def __init__(self, name: str, path: Path | None) -> None:
        self.name, self.path = name, path
        self.encoder: Encoder | None = None
        self.known: dict[tuple[str, str], Encoded] = pickle.loads(path.read_bytes()) if path and path.exists() else {}

    def __call__(self, texts: Sequence[str]) -> list[Encoded]:
        if new := [text for text in texts if (self.name, text) not in self.known]:
            from fairseq_docnmt.alignment.encoder import load_encoder

            self.encoder = self.encoder or load_encoder(self.name)
            self.known.update(zip([(self.name, text) for text in new], self.encoder(new), strict=True))
            if self.path:
                self.path.write_bytes(pickle.dumps(self.known))
        return [self.known[self.name, text] for text in texts]


class Example:
    """A case as the features of all its groups, and the scores that leave only the gold paths."""

    def __init__(self, case: Case, encoder: Encoder) -> None:
        evidence = Evidence(case.texts, list(map(encoder, case.texts)))
        self.case, self.lattice, band = case, Lattice(evidence.band), evidence.band
        self.names = list(next(evidence.features())[2])
        self.features = np.zeros((band.size, len(SHAPES), len(self.names)), np.float32)
        for cells, number, features in evidence.features():
            self.features[cells, number] = np.stack(list(features.values()), axis=1)
        # Sentences whose gold group is no step of the lattice may be grouped in any way.
        is_fixed = [np.zeros(len(text) + 1, int) for text in case.texts]
        self.gold = np.zeros((band.size + 1, len(SHAPES)))
        for group in case.gold:
            shape = len(group[0]), len(group[1])
            is_step = shape in SHAPES and all(side[-1] - side[0] == len(side) - 1 for side in group)
            if is_step:
                self.gold[band.index(np.array(group[0][-1] + 1), np.array(group[1][-1] + 1)), SHAPES.index(shape)] = (
                    FORCE
                )
            for fixed, side in zip(is_fixed, group, strict=True):
                fixed[np.array(side, int) + 1] = is_step or not all(shape)
        self.gold = self.gold[:-1]
        ours, theirs = map(np.cumsum, is_fixed)
        for number, shape in enumerate(SHAPES):
            count = ours[band.rows] - ours[np.maximum(band.rows - shape[0], 0)]
            count += theirs[band.columns] - theirs[np.maximum(band.columns - shape[1], 0)]
            self.gold[(count > 0) & (self.gold[:, number] == 0), number] = -1e4

    def loss(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the gold paths' negative log-probability, up to a constant, and its gradient. The gap's cost is last."""
        scores = (self.features @ weights[:-1].astype(np.float32)).astype(float)
        loss, gradient, step = 0.0, np.zeros(len(weights)), 1e-4
        for sign, own in ((1, scores), (-1, scores + self.gold)):
            chances, total = self.lattice.probabilities(own, weights[-1])
            loss += sign * total
            gradient[:-1] += sign * np.tensordot(chances.astype(np.float32), self.features, 2)
            gradient[-1] += sign * (self.lattice.total(own, weights[-1] + step) - total) / step
        return loss + self.gold.clip(0).sum(), gradient


def fit(examples: Sequence[Example], start: np.ndarray | None = None, rounds: int = 80) -> np.ndarray:
    """Fit a conditional random field. The features are whitened, since they overlap and L-BFGS would crawl."""
    sample = np.concatenate([example.features[example.gold > 0] for example in examples])
    size = sample.shape[1] + 1
    moments = np.eye(size)
    moments[:-1, :-1] = sample.T @ sample / len(sample) + 0.003 * np.eye(size - 1)
    basis = np.linalg.inv(np.linalg.cholesky(moments)).T
    origin = np.zeros(size) if start is None else start

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = origin + basis @ point
        losses, gradients = zip(*(example.loss(weights) for example in examples), strict=True)
        return sum(losses) + 0.1 * weights @ weights, basis.T @ (sum(gradients) + 0.2 * weights)

    options = {"maxfun": rounds, "maxcor": 30, "ftol": 1e-4}
    return origin + basis @ minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x


def found_groups(case: Case, encoder: Encoder) -> list[Group]:
    units = [Unit(text) for text in case.texts[0]], [Unit(text) for text in case.texts[1]]
    return _as_groups(match_sentences(units, encoder))


def _as_groups(matches: Sequence[Match]) -> list[Group]:
    return [(tuple(match.source), tuple(match.target)) for match in matches]


def halves(case: Case) -> list[Case]:
    """Cut a case before the first pair of single sentences in its second half."""
    middle = len(case.gold) // 2
    cut = next(place for place, group in enumerate(case.gold) if place >= middle and list(map(len, group)) == [1, 1])
    (ours,), (theirs,) = case.gold[cut]
    rest = [(tuple(i - ours for i in group[0]), tuple(j - theirs for j in group[1])) for group in case.gold[cut:]]
    first = Case(case.name, (case.texts[0][:ours], case.texts[1][:theirs]), case.gold[:cut])
    return [first, Case(case.name, (case.texts[0][ours:], case.texts[1][theirs:]), rest)]


def report(name: str, golds: Sequence[Sequence[Group]], founds: Sequence[Sequence[Group]]) -> None:
    precision, recall, f1 = strict_f1(golds, founds)
    print(f"{name}: {sum(map(len, golds)):,} groups, precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}")


def dev_article(data: Path) -> Case:
    return gold_case(*(data / "alignment" / f"dev.{ending}" for ending in ("de", "fr", "defr")))


def run_score(args: argparse.Namespace) -> None:
    """Score the output of `docnmt align --sentences --json`: GOLD JSON, for each of any number of articles."""
    founds = []
    for path in args.paths[1::2]:
        objects = map(json.loads, path.read_text(encoding="utf-8").split("\n")[:-1])
        sides = ((each["source_lines"], each["target_lines"]) for each in objects)
        founds.append([(tuple(i - 1 for i in ours), tuple(j - 1 for j in theirs)) for ours, theirs in sides])
    report("all", list(map(read_gold, args.paths[::2])), founds)


def run_corpora(args: argparse.Namespace) -> None:
    """Score the dev article, and the damaged test set of each corpus, in the folder DATA."""
    encoder, (data,) = CachedEncoder(args.encoder, args.cache), args.paths
    for case in [dev_article(data), *(damaged_case(data / name / "test", 400) for name in CORPORA)]:
        report(case.name, [case.gold], [found_groups(case, encoder)])


def run_fit(args: argparse.Namespace) -> None:
    """Print the weights for the dev article and the damaged dev sets in DATA, and the F1 on each half when it is left out."""
    encoder, (data,) = CachedEncoder(args.encoder, args.cache), args.paths
    damaged = [Example(damaged_case(data / name / "valid", 200), encoder) for name in CORPORA]
    weights = fit([Example(dev_article(data), encoder), *damaged])
    print(f"GAP_COST = {weights[-1]:.2f}")
    print("WEIGHTS =", json.dumps(dict(zip(damaged[0].names, weights.round(2).tolist(), strict=False)), indent=4))
    parts, founds = [Example(half, encoder) for half in halves(dev_article(data))], []
    for held_out, other in zip(parts, parts[::-1], strict=True):
        weights = fit([other, *damaged])
        chances, _ = held_out.lattice.probabilities(held_out.features @ weights[:-1], weights[-1])
        founds.append(_as_groups(best_matches(held_out.lattice, chances, chances)))
    report("dev article, cross-validated", [part.case.gold for part in parts], founds)


def run_refusals(args: argparse.Namespace) -> None:
    """Align training documents in DATA with their translations, and with those of the nearest other documents."""
    encoder, (data,) = CachedEncoder(args.encoder, args.cache), args.paths
    for name in ("bio-b", "docs-enfr"):
        rows = zip(*(read_lines(data / name / f"train.{side}.xz") for side in ("en", "fr", "docids")), strict=True)
        documents = [list(zip(*own, strict=True)) for _, own in groupby(rows, lambda row: row[2])]
        documents = [document for document in documents if 6 <= len(document[0]) <= 25]
        vectors = TfidfVectorizer(stop_words="english").fit_transform(" ".join(each[0]) for each in documents)
        cosines = (vectors @ vectors.T).toarray() - np.eye(len(documents))
        near = [(documents[own], documents[row.argmax()]) for own, row in enumerate(cosines) if row.max() > 0.4]
        chosen = random.Random(2).sample([(own, other) for own, other in near if set(own[0]).isdisjoint(other[0])], 30)
        right = sum(_is_accepted(own[0], own[1], encoder) for own, _ in chosen)
        wrong = sum(_is_accepted(own[0], other[1], encoder) for own, other in chosen)
        print(f"{name}: of {len(chosen)} documents, {right} pass with their translation, and {wrong} with another's")


def _is_accepted(source: Sequence[str], target: Sequence[str], encoder: Encoder) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "source.txt"), Path(folder, "target.txt")
        for path, lines in zip(paths, (source, target), strict=True):
            path.write_text("\n".join(lines), encoding="utf-8")
        try:
            return bool(align(*paths, source_lang="en", target_lang="fr", encoder=encoder, sentences=True).pairs)
        except UserError:
            return False


def run_scaling(args: argparse.Namespace) -> None:
    """Measure all but the encoder, with random vectors of LaBSE's width. The target lacks a tenth, in the middle."""

    def stand_in(texts: Sequence[str]) -> list[Encoded]:
        words = (np.random.default_rng(int(text.split()[1])).standard_normal((25, 768), np.float32) for text in texts)
        return [Encoded(unit_length(own.sum(axis=0)), quantised(own)) for own in words]

    for count in (3_000, 30_000):
        kept = [number for number in range(count) if not 0.5 <= number / count < 0.6]
        texts = [f"Sentence {number} ." for number in range(count)], [f"Phrase {number} ." for number in kept]
        tracemalloc.start()
        found_groups(Case("", texts, []), stand_in)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        start = time.process_time()
        found = found_groups(Case("", texts, []), stand_in)
        seconds, right = time.process_time() - start, len(set(found) & {((i,), (j,)) for j, i in enumerate(kept)})
        print(f"{count:,} sentences: {seconds:.1f} s, {peak / 1e6:,.0f} MB, {right:,} of {len(kept):,} pairs right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for run in (run_score, run_corpora, run_fit, run_refusals, run_scaling):
        command = commands.add_parser(run.__name__.removeprefix("run_"), help=run.__doc__)
        command.add_argument("paths", nargs="*", type=Path)
        command.add_argument("--encoder", default=DEFAULT_ENCODER)
        command.add_argument("--cache", type=Path, help="a file that keeps the encoder's vectors between runs")
        command.set_defaults(run=run)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
