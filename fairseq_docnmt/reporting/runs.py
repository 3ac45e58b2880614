"""A `--save-dir`, with the translations that are kept beside its checkpoints."""

import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_docnmt.atomic import write_text
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.corpus.aligned import Row, references_of
from fairseq_docnmt.corpus.lines import read_lines
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.decoding.ensemble import Ensemble
from fairseq_docnmt.decoding.options import DecodingOptions
from fairseq_docnmt.decoding.translator import Translator
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.training.run import VALIDATIONS_FILE

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvaluationSet:
    names: list[str]
    """Several data folders may hold the same text."""
    language: str
    rows: list[Row]

    @property
    def references(self) -> list[tuple[str, ...]]:
        return references_of(self.rows)

    @property
    def document_starts(self) -> list[int]:
        return [index for index, row in enumerate(self.rows) if row.opens_document]


class Run:
    def __init__(self, folder: str | Path, name: str) -> None:
        self.folder, self.name = Path(folder), name
        if not self.folder.is_dir() or not any(self.folder.iterdir()):
            raise UserError(f"{folder} holds no run. Name the --save-dir of a fairseq-train call.")
        self.best = next(
            (path for kind in ("best", "last") for path in self.folder.glob(f"checkpoint_{kind}.pt")), None
        )
        checkpoint = Checkpoint(self.best) if self.best else None
        self.lineage = checkpoint.lineage if checkpoint else []
        self.translates = not (checkpoint and checkpoint.languages and checkpoint.languages.target is None)

    @property
    def validations(self) -> list[dict[str, Any]]:
        """Each validation on the run's first dev set."""
        path = self.folder / VALIDATIONS_FILE
        try:
            found = [json.loads(line) for line in read_lines(path) if line] if path.exists() else []
            return [validation for validation in found if validation["subset"] == found[0]["subset"]]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path} is damaged. Remove it; training writes it anew at its next validation.") from None

    @property
    def data(self) -> Path | None:
        folder = Path((self.lineage[-1]["data"] or "").split(":")[0]) if self.lineage else None
        return folder if folder and folder.is_dir() else None

    @property
    def epochs(self) -> dict[int, Path]:
        names = (re.fullmatch(r"checkpoint(\d+)\.pt", path.name) for path in self.folder.iterdir())
        return dict(sorted((int(name[1]), self.folder / name[0]) for name in names if name))

    def translation(
        self,
        test: EvaluationSet,
        checkpoint: Path | None,
        label: str = "",
        options: DecodingOptions | None = None,
        cpu: bool = False,
    ) -> list[str] | None:
        """The translation kept as SET.LANG or SET.LABEL.LANG. If it is missing or older than `checkpoint`, and
        `options` are given, it is made first."""
        paths = [self.folder / ".".join(filter(None, (name, label, test.language))) for name in test.names]
        for path in filter(Path.exists, paths):
            if checkpoint is None or options is None or path.stat().st_mtime >= checkpoint.stat().st_mtime:
                return list(read_lines(path))
        if checkpoint is None or options is None or not self.translates:
            return None
        logger.info(f"translating {test.names[0]} with {checkpoint}")
        lines = list(Translator(Ensemble.load(checkpoint, data=self.data, cpu=cpu), options).translate_rows(test.rows))
        write_text(paths[0], "".join(f"{line}\n" for line in lines))
        return lines


def evaluation_sets(folders: list[Path]) -> list[EvaluationSet]:
    """The folders' test sets, each once. Different ones of the same name take their folder's name as well."""
    found: dict[tuple[tuple[str, ...], ...], EvaluationSet] = {}
    owners: dict[str, list[tuple[Path, EvaluationSet]]] = {}
    for path in dict.fromkeys(folders):
        folder = DataFolder(path)
        target = folder.language_pair()[1]
        for name, split in folder.manifest["splits"].items() if folder.manifest and target else ():
            if split["role"] == "test":
                rows = list(folder.raw_text(name).sentences())
                test = found.setdefault(tuple(row.texts for row in rows), EvaluationSet([], target or "", rows))
                owners.setdefault(name, []).append((path, test))
    for name, holders in owners.items():
        is_unique = all(test is holders[0][1] for _, test in holders)
        for path, test in holders:
            label = name if is_unique else f"{path.resolve().name}-{name}"
            while any(label in other.names for other in found.values() if other is not test):
                label += "+"
            test.names.extend({label} - set(test.names))
    return list(found.values())
