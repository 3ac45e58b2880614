"""All that comes before training: cleaning the text, choosing what fits the time, and measuring the parent."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from fairseq_docnmt.adaptation.nearness import nearest_first
from fairseq_docnmt.adaptation.plausibility import Judge
from fairseq_docnmt.adaptation.recipe import Recipe
from fairseq_docnmt.adaptation.texts import Texts, rows_at, set_aside
from fairseq_docnmt.adaptation.trials import Baseline, spread
from fairseq_docnmt.adaptation.word_matches import word_matches
from fairseq_docnmt.adaptation.workspace import Plan, Workspace
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.cleaning import clean_for_adapting, drop_held_out, drop_rows
from fairseq_docnmt.corpus.conversion import save_plain
from fairseq_docnmt.corpus.dropped import IMPOSSIBLE, Dropped
from fairseq_docnmt.corpus.held_out import HeldOut
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.preparation.options import PrepareOptions
from fairseq_docnmt.preparation.prepare import prepare
from fairseq_docnmt.translation.ensemble import Ensemble

logger = logging.getLogger(__name__)

LEAST_PAIRS = 40
_SHARE_FOR_JUDGING = 0.25
_SHARE_FOR_TRAINING = 0.85
"""As expected before the rest has been timed."""
_LEAST_SHARE_FOR_TRAINING = 0.25
"""However long the rest takes: a job that trains nothing is of no use."""
_SPARE = 1.3
"""So many times the text that fits is judged, since some of it will be dropped."""
_WATCHED_LINES = 200
"""Of the dev set, those whose loss is followed during training."""
_SAMPLE_FOR_LENGTH = 2000


@dataclass(frozen=True)
class Planner:
    texts: Texts
    recipe: Recipe
    space: Workspace
    seconds: float
    started: float
    """The monotonic clock at the start of the job."""

    def plan(self) -> Plan:
        """Write the job's text and data folder, and return how to train on it."""
        shutil.rmtree(self.space.run, ignore_errors=True)  # It would be of an earlier plan.
        loading_started = time.monotonic()
        parent = Ensemble.load(self.recipe.parent, cpu=not self.recipe.on_gpu)
        loading_seconds = time.monotonic() - loading_started
        with Dropped(self.space.dropped) as dropped:
            train, dev, speed = self._cleaned(parent, dropped)
        self._require_enough(len(train) + (0 if self.texts.dev else len(dev)), dropped)

        logger.info("translating with the parent, to compare with")
        on_dev = Baseline.measure(parent, dev, speed, self.seconds)
        on_keep = Baseline.measure(parent, self.texts.keep, speed, self.seconds) if self.texts.keep else None
        # Choosing mostly takes three passes over the dev set, and one over the old domain's.
        choosing_seconds = sum(each.seconds + 2 * loading_seconds for each in (*[on_dev] * 3, on_keep) if each)

        training_speed = self.recipe.tokens_a_second(speed)
        tokens_that_fit = self._seconds_left(choosing_seconds) * training_speed
        places = _nearest(train, dev, parent, tokens_that_fit)
        splits = self._prepare(rows_at(train, places), dev)["splits"]
        tokens, dev_tokens = (splits[name]["tokens"][self.texts.languages[1]] for name in ("train", "valid"))
        flags = self.recipe.flags(tokens, dev_tokens, tokens_that_fit, self._seconds_left(choosing_seconds))
        return Plan(len(self.texts.corpus), dict(dropped.counts), len(train), len(places), flags, on_dev, on_keep)

    def _cleaned(self, parent: Ensemble, dropped: Dropped) -> tuple[list[Row], list[Row], float]:
        """Return the training pairs, the dev set, and the tokens that the parent scores in a second."""
        texts = self.texts
        logger.info(f"cleaning {len(texts.corpus):,} pairs")
        rows = list(clean_for_adapting(texts.corpus, texts.languages, HeldOut(chain(texts.dev, texts.keep)), dropped))
        if len(rows) < LEAST_PAIRS:
            return rows, [], 0.0
        by_match = np.argsort(word_matches(*zip(*(row.texts for row in rows), strict=True)), kind="stable").tolist()
        judge = Judge(parent, [rows[place] for place in by_match[len(rows) // 2 :]], self.recipe.uses_bfloat16)
        if texts.dev:
            # The parent need not read what will not be trained on.
            room = self.seconds * _SHARE_FOR_TRAINING * self.recipe.tokens_a_second(judge.tokens_a_second)
            wanted = set(_nearest(rows, texts.dev, parent, room * _SPARE))
            by_match = [place for place in by_match if place in wanted]
        impossible = {rows[place] for place in judge.find_impossible(rows, by_match, self.seconds * _SHARE_FOR_JUDGING)}
        rows = list(drop_rows(rows, lambda row: IMPOSSIBLE if row in impossible else None, dropped))
        if texts.dev:
            return rows, texts.dev, judge.tokens_a_second
        train, dev = set_aside(rows)
        return list(drop_held_out(train, HeldOut(dev), dropped)), dev, judge.tokens_a_second

    def _require_enough(self, pairs: int, dropped: Dropped) -> None:
        if pairs >= LEAST_PAIRS:
            return
        loss = f" Cleaning {dropped.describe()}, as {dropped.path} shows." if dropped.counts else ""
        raise UserError(
            f"There are {pairs} usable pairs, and training needs at least {LEAST_PAIRS}.{loss} A few translations "
            "serve better as they are, with `docnmt translate --memory`."
        )

    def _seconds_left(self, reserved: float) -> float:
        left = self.seconds - (time.monotonic() - self.started) - reserved
        return max(left, self.seconds * _LEAST_SHARE_FOR_TRAINING)

    def _prepare(self, train: Sequence[Row], dev: Sequence[Row]) -> dict[str, Any]:
        source, target = self.texts.languages
        watched = spread([row for row in dev if all(row.texts)], _WATCHED_LINES)
        for name, rows in (("train", train), ("valid", watched), ("dev", dev)):
            languages = [source, *[target] * (len(rows[0].texts) - 1)]
            deque(save_plain(rows, self.space.text(name), languages), maxlen=0)
        return prepare(
            PrepareOptions(
                source_lang=source,
                target_lang=target,
                like=self.recipe.parent.path,
                trainpref=[self.space.text("train")],
                validpref=[self.space.text("valid")],
                destdir=self.space.data,
                allow_shifted=True,
                workers=1,
            )
        )


def _nearest(rows: Sequence[Row], dev: Sequence[Row], parent: Ensemble, tokens: float) -> list[int]:
    """Return the places of the pairs nearest the dev set that hold about so many target tokens."""
    sample = [row.texts[1] for row in rows[:: len(rows) // _SAMPLE_FOR_LENGTH + 1]]
    tokens_a_character = sum(map(len, parent.languages.output.encode(sample))) / sum(map(len, sample))
    sizes = np.array([len(row.texts[1]) for row in rows]) * tokens_a_character
    if sizes.sum() <= tokens:
        return list(range(len(rows)))
    order = nearest_first(rows, dev)
    taken = order[: max(LEAST_PAIRS, int(np.searchsorted(sizes[order].cumsum(), tokens)))]
    return sorted(taken.tolist())
