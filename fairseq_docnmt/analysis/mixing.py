"""The mix of a child and its parent that is best on the new domain, and forgets no more of the old than is allowed."""

import glob
import logging
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from fairseq_docnmt.analysis.choice import Contender, choose
from fairseq_docnmt.analysis.dev_set import dev_rows
from fairseq_docnmt.atomic import refuse_overwriting
from fairseq_docnmt.checkpoints.averaging import average_checkpoints
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, Source, read_checkpoints
from fairseq_docnmt.checkpoints.files import write_state
from fairseq_docnmt.corpus.aligned import references_of
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.dev_bleu import DevBleu, Measured
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import translate_to_measure

logger = logging.getLogger(__name__)

DEFAULT_MAX_DROP = 0.5
_STEP = 0.25


@dataclass(frozen=True)
class Mix:
    weight: float
    """The child's share. At 0 it is the parent itself."""
    tune_bleu: float
    keep_bleu: float | None
    drop: float | None
    """What it loses against the parent on the old domain."""
    is_allowed: bool
    is_within_noise: bool | None = None
    """Whether its gap to the best allowed mix, on the new domain, is noise. None if it is not allowed."""


@dataclass(frozen=True)
class TunedAverage:
    best: Mix
    tried: list[Mix]
    """By rising weight."""
    signature: str
    reason: str = ""


def tune_average(
    child: Source,
    parent: Source,
    output: str | Path,
    *,
    tune: str | Path,
    keep: str | Path | None = None,
    max_drop: float = DEFAULT_MAX_DROP,
    options: DecodingOptions | None = None,
    tokenize: str | None = None,
    straight_quotes: bool = False,
    init_dicts: str | Path | None = None,
    cpu: bool = False,
) -> TunedAverage:
    """Save the simplest mix that is within noise of the best. `tune` and `keep` are dev sets, each a text prefix or a data folder.

    It tries the child's share in quarters, and then the eighth between the best of those and a better one that forgets
    too much.
    """
    if not max_drop >= 0:
        raise UserError(f"--max-drop is a number of BLEU points, 0 or more, not {max_drop}.")
    child, parent = _pair(child, parent)
    names = [side.language for side in child.languages_from(None, "--data").sides]
    texts = []
    for data, end in product(filter(None, (tune, keep)), (".*", "/*", "/raw/*")):
        texts += [name for name in glob.glob(glob.escape(str(data)) + end) if not name.endswith(".pt")]
    refuse_overwriting([output], [child.path, parent.path, tune, keep, *texts])
    sets = [dev_rows(data, names) for data in ([tune, keep] if keep else [tune])]
    meters = [DevBleu(references_of(rows), tokenize, straight_quotes) for rows in sets]
    tried: dict[float, Mix] = {}
    on_tune: dict[float, Measured] = {}

    def mixed(weight: float) -> Checkpoint:
        if weight == 0 and parent.languages:
            return parent  # In the child's vocabulary it might be worse than it was.
        return average_checkpoints([child, parent], [weight, 1 - weight], init_dicts)

    def measure(weight: float, checkpoint: Checkpoint) -> None:
        logger.info(f"decoding with {weight:g} of the child")
        ensemble = Ensemble.load(checkpoint, cpu=cpu, context_window=options.context_window if options else None)
        outputs = (translate_to_measure(ensemble, options, rows) for rows in sets)
        on_tune[weight], *on_keep = (meter.measure(lines) for meter, lines in zip(meters, outputs, strict=True))
        kept = on_keep[0].bleu if on_keep else None
        drop = None
        if kept is not None:
            drop = (tried[0].keep_bleu or 0) - kept if tried else 0.0
        tried[weight] = Mix(weight, on_tune[weight].bleu, kept, drop, (drop or 0) <= max_drop)

    def allowed() -> list[Mix]:
        return [tried[weight] for weight in sorted(tried) if tried[weight].is_allowed]

    mixed(1)  # Checkpoints that do not belong together are refused before any decoding.
    for weight in (step * _STEP for step in range(round(1 / _STEP) + 1)):
        measure(weight, mixed(weight))
    leader = max(allowed(), key=lambda mix: mix.tune_bleu)
    beyond = tried.get(leader.weight + _STEP)
    if beyond and beyond.tune_bleu > leader.tune_bleu:
        measure(between := beyond.weight - _STEP / 2, mixed(between))
    choice = choose(meters[0], [_contender(mix.weight, on_tune[mix.weight]) for mix in allowed()])
    for mix, is_within_noise in zip(allowed(), choice.within_noise, strict=True):
        tried[mix.weight] = replace(mix, is_within_noise=is_within_noise)
    best = allowed()[choice.index]
    if best.weight == 0:
        logger.warning(f"no mix within --max-drop is better than {parent} beyond noise, so {output} is that model")
    write_state(mixed(best.weight).state, output)
    return TunedAverage(best, [tried[weight] for weight in sorted(tried)], meters[0].signature, choice.reason)


def _contender(weight: float, measured: Measured) -> Contender:
    """Rank a mix by simplicity: the parent, which forgets nothing; the child, which has no weight fitted; the rest."""
    if weight == 0:
        return Contender("the parent", (0,), measured)
    if weight == 1:
        return Contender("the child", (1,), measured)
    return Contender(f"the mix with {weight:g} of the child", (2,), measured)


def _pair(*paths: Source) -> list[Checkpoint]:
    child, parent, *others = read_checkpoints(paths)
    if others:
        raise UserError("--tune mixes two checkpoints. Name the child, and then its parent.")
    if child.lineage[-1].get("id", "") in {stage.get("id") for stage in parent.lineage[:-1]}:
        raise UserError(f"{child} is the parent of {parent}. Name the child first.")
    if child.languages is None:
        raise UserError(f"{child} is a stock fairseq checkpoint, which cannot read text. Use `docnmt import` first.")
    if parent.languages is None:
        parent.check_fits(child.languages, f"{child} (for another vocabulary, `docnmt import` the parent)")
    return [child, parent]
