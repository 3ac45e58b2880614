"""`docnmt report`: what a set of runs did, on one page."""

import os
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from fairseq_docnmt.atomic import atomic_file, refuse_overwriting, write_text
from fairseq_docnmt.data.folder import RAW
from fairseq_docnmt.evaluation.scores import BleuKeywords, corpus_bleu, score
from fairseq_docnmt.evaluation.tables import Table
from fairseq_docnmt.reporting.page import Page
from fairseq_docnmt.reporting.plots import Curve, line_plot
from fairseq_docnmt.reporting.runs import EvaluationSet, Run, evaluation_sets
from fairseq_docnmt.reporting.translations import Translations
from fairseq_docnmt.translation.options import DecodingOptions

_TERMS = {
    "target_loss": "Target",
    "context_loss": "Earlier output",
    "prev_loss": "Previous sentence",
    "next_loss": "Next sentence",
    "prev_target_loss": "Previous target sentence",
    "next_target_loss": "Next target sentence",
}


def report(
    run_dirs: Sequence[str | Path],
    output: str | Path,
    *,
    data: Sequence[str | Path] = (),
    documents: int = 3,
    plots: str | Path | None = None,
    plot_format: str = "pdf",
    decode: bool = True,
    options: DecodingOptions | None = None,
    tokenize: str | None = None,
    straight_quotes: bool = False,
    cpu: bool = False,
) -> None:
    """The first run is the baseline. Test sets come from `data`, or else from the runs' data folders, the last run's
    first. With `decode`, translations that the runs' folders lack are made and kept there."""
    paths = [Path(folder).resolve() for folder in run_dirs]
    common = os.path.commonpath([path.parent for path in paths])
    runs = [Run(folder, str(path.relative_to(common))) for folder, path in zip(run_dirs, paths, strict=True)]
    tests = evaluation_sets(list(map(Path, data)) or [run.data for run in reversed(runs) if run.data])
    read = [*(run.folder for run in runs), *(folder for test in tests for folder in (test.folder, test.folder / RAW))]
    inputs = [path for folder in read for path in folder.iterdir() if path.suffix not in (".html", ".htm")]
    refuse_overwriting([output], inputs)
    translations = Translations(options or DecodingOptions(), decode, cpu, list(map(Path, data)))
    writer = _Report(runs, translations, tokenize, straight_quotes, plots, plot_format)
    systems = writer.systems(tests[0]) if tests else {}
    if systems:
        writer.scores(tests[0], systems)
    if len(tests) > 1:
        writer.domains(tests)
    writer.curves(tests[0] if tests else None)
    writer.stages()
    if systems and documents > 0:
        writer.documents(tests[0], systems, documents)
    write_text(output, writer.page.render())


class _Report:
    def __init__(
        self,
        runs: list[Run],
        translations: Translations,
        tokenize: str | None,
        straight_quotes: bool,
        plots: str | Path | None,
        plot_format: str,
    ) -> None:
        self.runs, self.translations, self.tokenize = runs, translations, tokenize
        self.straight_quotes, self.plots, self.plot_format = straight_quotes, plots, plot_format
        self.page = Page("Translation report")

    def systems(self, test: EvaluationSet) -> dict[str, list[str]]:
        found = {}
        for run in self.runs:
            found[run.name] = self.translations.of(run, test, run.best)
            found[f"{run.name}, ensemble"] = self.translations.of(run, test, None, "ensemble")
        return {name: lines for name, lines in found.items() if lines is not None}

    def scores(self, test: EvaluationSet, systems: dict[str, list[str]]) -> None:
        starts = test.document_starts if len(test.document_starts) > 1 else None
        variant: BleuKeywords = {"tokenize": self.tokenize, "straight_quotes": self.straight_quotes}
        scores = score(systems, test.references, document_starts=starts, **variant)
        note = f"On {test.names[0]}, {scores.sentences:,} sentences. p is a paired bootstrap against the first. {scores.signatures['bleu']}"
        self.page.section("Systems", note)
        rows = [[s.name, s.bleu, s.chrf, s.d_bleu, s.p_value and f"{s.p_value:.3f}"] for s in scores.systems]
        self.page.table(Table(["system", "BLEU", "chrF", "document BLEU", "p"], rows))

    def domains(self, tests: list[EvaluationSet]) -> None:
        self.page.section("Forgetting", "BLEU of each run on each test set.")
        rows = [[run.name, *(self._bleu(run, test, run.best) for test in tests)] for run in self.runs if run.translates]
        self.page.table(Table(["run", *(test.names[-1] for test in tests)], rows))

    def curves(self, test: EvaluationSet | None) -> None:
        images = {}
        if test and (by_epoch := self._bleu_by_epoch(test)):
            title = "BLEU by epoch"
            images[title] = self._plot(by_epoch, title, "epochs, with those of parents", f"BLEU on {test.names[0]}")
        # A stock criterion logs only `loss`, which is then the target term.
        validations = {run.name: run.validations for run in self.runs}
        for run in self.runs:
            for found in validations[run.name] if run.translates else ():
                found.setdefault("target_loss", found["loss"])
        for key, title in _TERMS.items():
            curves = {name: [(v["updates"], v[key]) for v in found if key in v] for name, found in validations.items()}
            if any(curves.values()):
                title = f"{title} loss"
                drawn: dict[str, Curve] = {name: points for name, points in curves.items() if points}
                images[title] = self._plot(drawn, title, "updates", "dev loss, bits a token")
        note = "Losses are per token, so they compare only between runs with the same vocabulary and dev set."
        self.page.section("Training", note)
        self.page.plots(images)

    def stages(self) -> None:
        keys = ("arch", "sentences", "updates", "epochs", "seconds_per_epoch")
        rows = [[run.name, *map(run.lineage[-1].get, keys), len(run.lineage) - 1] for run in self.runs if run.lineage]
        self.page.section("Runs", "Each up to its best checkpoint.")
        self.page.table(Table(["run", *(key.replace("_", " ") for key in keys), "earlier stages"], rows))

    def documents(self, test: EvaluationSet, systems: dict[str, list[str]], count: int) -> None:
        note = "The first of the test set. Marks show where a system differs from the first one."
        self.page.section("Documents", note)
        for start, end in list(pairwise([*test.document_starts, len(test.rows)]))[:count]:
            rows = test.rows[start:end]
            given = {"source": [row.texts[0] for row in rows], "reference": [row.texts[1] for row in rows]}
            outputs = {name: lines[start:end] for name, lines in systems.items()}
            self.page.document(test.rows[start].document_id or test.names[0], given, outputs, is_open=start == 0)

    def _bleu_by_epoch(self, test: EvaluationSet) -> dict[str, Curve]:
        """A run's epochs go on from those of its ancestors among the runs, as in Figure 1 of Khan et al. (2018)."""
        lengths = {
            run.lineage[-1].get("id"): max(0, max(run.epochs, default=0) - run.inherited_epochs)
            for run in self.runs
            if run.lineage
        }
        curves: dict[str, Curve] = {}
        for run in self.runs:
            start = sum(lengths.get(stage["id"], 0) for stage in run.lineage[:-1] if "id" in stage)
            start = max(0, start - run.inherited_epochs)
            by_epoch = {epoch: self._bleu(run, test, path, f"epoch{epoch}") for epoch, path in run.epochs.items()}
            if found := [(start + epoch, bleu) for epoch, bleu in by_epoch.items() if bleu is not None]:
                curves[run.name] = found
        return curves

    def _bleu(self, run: Run, test: EvaluationSet, checkpoint: Path | None, label: str = "") -> float | None:
        lines = self.translations.of(run, test, checkpoint, label)
        if lines is None:
            return None
        return corpus_bleu(lines, test.references, self.tokenize, straight_quotes=self.straight_quotes)

    def _plot(self, curves: dict[str, Curve], title: str, x_label: str, y_label: str) -> bytes:
        order = [run.name for run in self.runs]
        if self.plots:
            with atomic_file(Path(self.plots, f"{title.lower().replace(' ', '-')}.{self.plot_format}")) as partial:
                partial.write_bytes(line_plot(curves, order, title, x_label, y_label, self.plot_format))
        return line_plot(curves, order, title, x_label, y_label, "svg")
