"""A `--save-dir`, and the test sets on which it is reported."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.corpus.aligned import Row, references_of
from fairseq_docnmt.corpus.path_lists import split_paths
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.text.lines import printable, read_lines
from fairseq_docnmt.training.save_folder import VALIDATIONS_FILE


@dataclass(frozen=True)
class EvaluationSet:
    names: list[str]
    """Several data folders may hold the same text."""
    language: str
    rows: list[Row]
    folder: Path

    @property
    def references(self) -> list[tuple[str, ...]]:
        return references_of(self.rows)

    @property
    def document_starts(self) -> list[int]:
        return [index for index, row in enumerate(self.rows) if row.opens_document]


class Run:
    def __init__(self, folder: str | Path, name: str) -> None:
        self.folder, self.name = Path(folder), printable(name)
        if not self.folder.is_dir() or not any(self.folder.iterdir()):
            raise UserError(f"{folder} holds no run. Name the --save-dir of a fairseq-train call.")
        saved = [self.folder / f"checkpoint_{kind}.pt" for kind in ("best", "last")]
        self.best = next(filter(Path.exists, saved), None)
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
        folder = Path(split_paths(name)[0]) if self.lineage and (name := self.lineage[-1]["data"]) else None
        return folder if folder and folder.is_dir() else None

    @property
    def inherited_epochs(self) -> int:
        """Those that it counts but did not train, since it went on with another run."""
        seconds = self.lineage[-1].get("epoch_seconds", []) if self.lineage else []
        return next((index for index, spent in enumerate(seconds) if spent), 0)

    @property
    def epochs(self) -> dict[int, Path]:
        names = (re.fullmatch(r"checkpoint(\d+)\.pt", path.name) for path in self.folder.iterdir())
        return dict(sorted((int(name[1]), self.folder / name[0]) for name in names if name))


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
                test = found.setdefault(tuple(row.texts for row in rows), EvaluationSet([], target or "", rows, path))
                owners.setdefault(name, []).append((path, test))
    for name, holders in owners.items():
        is_unique = all(test is holders[0][1] for _, test in holders)
        for path, test in holders:
            label = name if is_unique else f"{path.resolve().name}-{name}"
            while any(label in other.names for other in found.values() if other is not test):
                label += "+"
            test.names.extend({label} - set(test.names))
    return list(found.values())
