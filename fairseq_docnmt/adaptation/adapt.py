"""`docnmt adapt`: from a parent and the user's translations to the best model that the time allows."""

import logging
import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_docnmt.adaptation.outcome import Change, Chooser, Comparison
from fairseq_docnmt.adaptation.parent import Parent
from fairseq_docnmt.adaptation.planning import Planner
from fairseq_docnmt.adaptation.recipe import Recipe, has_gpu
from fairseq_docnmt.adaptation.stage import as_command, run_stage
from fairseq_docnmt.adaptation.texts import Text, Texts, read_dev_set
from fairseq_docnmt.adaptation.trials import Baseline
from fairseq_docnmt.adaptation.workspace import Plan, Workspace
from fairseq_docnmt.analysis.mixing import DEFAULT_MAX_DROP
from fairseq_docnmt.atomic import refuse_overwriting
from fairseq_docnmt.checkpoints.averaging import average_checkpoints
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.checkpoints.files import write_state
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.corpus.dropped import describe_counts
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.plugin import user_dir

logger = logging.getLogger(__name__)

DEFAULT_MINUTES = 30.0


@dataclass(frozen=True)
class Adaptation:
    output: str
    is_better: bool
    """If not, `output` is the parent."""
    chosen: str
    """What was saved, in words."""
    dev: Change
    keep: Change | None
    pairs_read: int
    pairs_trained_on: int
    dropped: dict[str, int]
    """The count of pairs, by reason."""
    dropped_pairs: str
    """The file that lists them."""
    commands: list[str]
    """The `fairseq-train` command of each stage."""
    work: str


def adapt(
    parent: str | Path,
    corpus: Text | Sequence[Text],
    output: str | Path,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    dev: Text | None = None,
    keep: Text | None = None,
    max_drop: float = DEFAULT_MAX_DROP,
    minutes: float = DEFAULT_MINUTES,
    work: str | Path | None = None,
    cpu: bool = False,
) -> Adaptation:
    """Train `parent` on the corpora for about `minutes`, and save the best model. The same call resumes."""
    started = time.monotonic()
    _check_numbers(minutes, max_drop)
    given = Parent.find(parent, source_lang, target_lang)
    texts = Texts.read([corpus] if isinstance(corpus, Text) else corpus, dev, keep, given.languages)
    _check_output(Path(output), [*given.files, *texts.files])
    on_gpu = has_gpu(cpu)
    settings = given.identity, given.languages, float(minutes), on_gpu
    folder = Path(work) if work else Path(output).with_name(f"{Path(output).stem}-work")
    with Workspace.open(folder, settings, (texts.corpus, texts.dev, texts.keep)) as space:
        checkpoint = given.load(space.parent)
        if plan := space.read_plan():
            logger.info(f"going on with the job in {space.path}")
        else:
            plan = Planner(texts, Recipe(checkpoint, on_gpu), space, minutes * 60, started).plan()
            space.write_plan(plan)
        dev_rows = texts.dev or read_dev_set(space.text("dev"), given.languages)
        _report(plan, space, 0 if texts.dev else len(dev_rows))
        command = _train(plan, space, checkpoint)

        on_dev = _comparison(plan.dev, dev_rows)
        on_keep = _comparison(plan.keep, texts.keep) if plan.keep else None
        outcome = Chooser(checkpoint, on_dev, on_keep, max_drop, cpu).best_of(space.run)
        # An average of one drops the optimiser and merges the adapters.
        saved = average_checkpoints([outcome.checkpoint]) if outcome.share == 1 else outcome.checkpoint
        write_state(saved.state, output)
    return Adaptation(
        output=str(output),
        is_better=outcome.share > 0,
        chosen=outcome.label,
        dev=on_dev.change_to(outcome.on_dev),
        keep=on_keep.change_to(outcome.on_keep) if on_keep and outcome.on_keep else None,
        pairs_read=plan.read,
        pairs_trained_on=plan.trained_on,
        dropped=plan.dropped,
        dropped_pairs=str(space.dropped),
        commands=[command],
        work=str(space.path),
    )


def _check_numbers(minutes: float, max_drop: float) -> None:
    if not 0 < minutes < math.inf:
        raise UserError(f"--minutes is a number above 0, not {minutes:g}.")
    if not max_drop >= 0:
        raise UserError(f"--max-drop is a number of BLEU points, 0 or more, not {max_drop:g}.")


def _check_output(output: Path, inputs: Sequence[Path]) -> None:
    """Refuse now what would otherwise fail after the training."""
    if output.is_dir():
        raise UserError(f"{output} is a folder. Name the checkpoint to write, such as -o adapted.pt.")
    refuse_overwriting([output], inputs)
    nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
    if not os.access(nearest, os.W_OK) or not (nearest == output or nearest.is_dir()):
        raise UserError(f"{output} cannot be written. Name another with -o.")


def _report(plan: Plan, space: Workspace, set_aside: int) -> None:
    counts = describe_counts(plan.dropped)
    fate = f"dropped {counts}; they are in {space.dropped}" if counts else "dropped none"
    logger.info(f"read {plan.read:,} pairs, and {fate}")
    if set_aside:
        logger.info(f"set {set_aside:,} pairs aside as the dev set, in {space.text('dev')}.*")
    if plan.trained_on < plan.clean:
        logger.info(f"the time allows for {plan.trained_on:,} of {plan.clean:,} pairs: those nearest the dev set")


def _train(plan: Plan, space: Workspace, parent: Checkpoint) -> str:
    """Run the stage, or what is left of it, and return its command."""
    data, run, first = (str(path.absolute()) for path in (space.data, space.run, parent.path))
    arguments = [data, "--user-dir", str(user_dir()), "--init-from", first, *plan.flags, "--save-dir", run]
    logger.info(f"training on {plan.trained_on:,} pairs, with the log in {space.log}:\n{as_command(arguments)}")
    last = space.run / "checkpoint_last.pt"
    seconds_trained = Checkpoint(last).state["extra_state"]["previous_training_time"] if last.exists() else 0.0
    run_stage(arguments, space.log, seconds_trained)
    return as_command(arguments)


def _comparison(baseline: Baseline, rows: Sequence[Row]) -> Comparison:
    trial = baseline.trial_on(rows)
    return Comparison(trial, trial.meter.measure(baseline.lines))
