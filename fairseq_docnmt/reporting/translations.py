"""A run's translations of the test sets, each kept under a digest of all that made it."""

import filecmp
import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from fairseq_docnmt.atomic import write_text
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, shared_languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.reporting.runs import EvaluationSet, Run
from fairseq_docnmt.text.lines import read_lines
from fairseq_docnmt.translation.ensemble import Ensemble
from fairseq_docnmt.translation.options import DecodingOptions
from fairseq_docnmt.translation.translator import translate_to_measure

logger = logging.getLogger(__name__)

KEPT = "translations"


@dataclass(frozen=True)
class Translations:
    options: DecodingOptions
    decode: bool
    cpu: bool
    given_data: Sequence[Path]
    """Folders that may lend a stock checkpoint its dictionaries."""

    def of(self, run: Run, test: EvaluationSet, path: Path | None, label: str = "") -> list[str] | None:
        """By the checkpoint at `path`. It also appears as SET.LANG or SET.LABEL.LANG, unless another's file has that
        name. Such a file cannot be checked, so it is used only where nothing can be decoded."""
        names = [run.folder / ".".join(filter(None, (name, label, test.language))) for name in test.names]
        if path is None or not run.translates:
            return _from_elsewhere(run, test, names)
        checkpoint = Checkpoint(path)
        stands_alone = checkpoint.languages and checkpoint.languages.source.pipeline
        data = None if stands_alone else self._lender(run, test, checkpoint)
        languages = shared_languages([checkpoint], data, "--data").to_state() if data or checkpoint.languages else None
        inputs = [(row.texts[0], row.opens_document) for row in test.rows]
        stem = _digest(checkpoint.fingerprint, checkpoint.spec.to_state(), languages, inputs)
        kept = run.folder / KEPT / f"{stem}-{_digest(asdict(self.options))}.txt"
        if not self.decode:
            others = sorted(kept.parent.glob(f"{stem}-*.txt"), key=lambda other: -other.stat().st_mtime)
            found = [kept] if kept.exists() else others
            return list(read_lines(found[0])) if found else _from_elsewhere(run, test, names)
        if not kept.exists():
            logger.info(f"translating {test.names[0]} with {path}")
            ensemble = Ensemble.load(checkpoint, data=data, cpu=self.cpu, context_window=self.options.context_window)
            write_text(kept, "".join(f"{line}\n" for line in translate_to_measure(ensemble, self.options, test.rows)))
        if not names[0].exists() or _is_ours(run, names[0]):
            write_text(names[0], kept.read_text("utf-8"))
        return list(read_lines(kept))

    def _lender(self, run: Run, test: EvaluationSet, checkpoint: Checkpoint) -> Path | None:
        folders, errors = [*self.given_data, *filter(None, [run.data]), test.folder], []
        for folder in folders:
            try:
                shared_languages([checkpoint], folder, "--data")
                return folder
            except UserError as error:
                errors.append(error)
        if self.decode:
            raise errors[0]
        return None


def _from_elsewhere(run: Run, test: EvaluationSet, names: list[Path]) -> list[str] | None:
    for path in filter(Path.exists, names):
        lines = list(read_lines(path))
        if len(lines) != len(test.rows) or (_is_ours(run, path) and "ensemble" not in path.name.split(".")):
            logger.warning(f"{path} is left out: it was made from another test set or checkpoint")
        else:
            logger.warning(f"{path} is taken as it is; nothing records which model and text it was made from")
            return lines
    return None


def _is_ours(run: Run, path: Path) -> bool:
    return any(filecmp.cmp(path, kept, shallow=False) for kept in (run.folder / KEPT).glob("*.txt"))


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=repr).encode()).hexdigest()[:20]
