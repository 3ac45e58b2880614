"""`docnmt export`: a folder with the model, its dictionaries and its text pipeline."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from fairseq_docnmt.atomic import atomic_directory, keep_other_files
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, shared_languages
from fairseq_docnmt.checkpoints.files import write_state
from fairseq_docnmt.data.folder import write_side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.to_fairseq import plain_state
from fairseq_docnmt.modules.allow_lists import STOCK_TRANSFORMER, unlisted_part_of_transformer
from fairseq_docnmt.tasks import registration  # noqa: F401

SETTINGS_FILE = "pipeline.json"
TARGETS = ("fairseq", "ctranslate2")


def export_model(checkpoint: str | Path, to: str, output: str | Path, *, data: str | Path | None = None) -> None:
    """`data` lends its dictionaries and pipeline to a stock fairseq checkpoint."""
    if to not in TARGETS:
        raise UserError(f"Export to {' or '.join(TARGETS)}, not {to}.")
    source, output = Checkpoint(checkpoint), Path(output)
    earlier_files = _files_to_replace(output)
    languages = shared_languages([source], data, "--data")
    state = plain_state(source, languages)
    with atomic_directory(output) as folder:
        for side in languages.sides:
            write_side(folder, side.text_pipeline, side.dictionary)
        if to == "fairseq":
            write_state(state, folder / "model.pt")
        else:
            _convert(source, state, folder)
        settings = {
            "source_lang": languages.source.language,
            "target_lang": languages.output.language,
            "pipeline": {side.language: side.text_pipeline.summary() for side in languages.sides},
            "files": sorted(path.name for path in folder.iterdir()),
        }
        (folder / SETTINGS_FILE).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
        keep_other_files(output, folder, earlier_files)


def _files_to_replace(output: Path) -> set[str]:
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return set()
    try:
        return set(json.loads((output / SETTINGS_FILE).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(f"{output} exists and `docnmt export` did not make it. Name a new or empty folder.") from None


def _convert(source: Checkpoint, state: dict[str, Any], folder: Path) -> None:
    if part := unlisted_part_of_transformer(source.build_model(), STOCK_TRANSFORMER):
        raise UserError(
            f"CTranslate2 runs only plain Transformers, and would leave out {part} of {source}. Use --to fairseq."
        )
    try:
        from ctranslate2.converters import FairseqConverter
    except ImportError:
        raise UserError("CTranslate2 is not installed. Install it with `pip install ctranslate2`.") from None
    # Its converter wants the settings as fairseq-train's command line leaves them.
    write_state({**state, "args": Namespace(**state["cfg"]["model"])}, folder / "model.pt")
    try:
        FairseqConverter(str(folder / "model.pt"), str(folder)).convert(str(folder / "converted"))
    except ValueError as error:
        raise UserError(f"CTranslate2 cannot run {source}: {' '.join(str(error).split())}") from None
    (folder / "model.pt").unlink()
    for path in (folder / "converted").iterdir():
        path.rename(folder / path.name)
    (folder / "converted").rmdir()
