"""`docnmt export`: a folder with the model, its dictionaries and its text pipeline."""

import json
import logging
from pathlib import Path
from typing import Any

from fairseq_docnmt.atomic import atomic_directory, keep_other_files, refuse_changing
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint, shared_languages
from fairseq_docnmt.checkpoints.files import write_state
from fairseq_docnmt.data.folder import write_side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.from_fairseq import SETTINGS_FILE
from fairseq_docnmt.exchange.to_ctranslate2 import write_ctranslate2
from fairseq_docnmt.exchange.to_fairseq import plain_state
from fairseq_docnmt.exchange.to_huggingface import write_huggingface
from fairseq_docnmt.tasks import registration  # noqa: F401

logger = logging.getLogger(__name__)

TARGETS = ("fairseq", "ctranslate2", "huggingface")


def export_model(checkpoint: str | Path, to: str, output: str | Path, *, data: str | Path | None = None) -> None:
    """`data` lends its dictionaries and pipeline to a stock fairseq checkpoint."""
    if to not in TARGETS:
        raise UserError(f"Export to {' or '.join(TARGETS)}, not {to}.")
    source, output = Checkpoint(checkpoint), Path(output)
    earlier_files = _files_to_replace(output)
    languages = shared_languages([source], data, "--data")
    with atomic_directory(output) as folder:
        for side in [] if source.spec.family else languages.sides:  # An imported model has its tokenizer.
            write_side(folder, side.text_pipeline, side.dictionary)
        if to == "fairseq":
            write_state(plain_state(source, languages), folder / "model.pt")
        elif to == "ctranslate2":
            write_ctranslate2(source, languages, folder)
        else:
            write_huggingface(source, folder)
        settings = {
            "source_lang": languages.source.language,
            "target_lang": languages.output.language,
            "pipeline": {side.language: side.text_pipeline.summary() for side in languages.sides},
            **_usage(source),
            "files": sorted(path.name for path in folder.iterdir()),
        }
        (folder / SETTINGS_FILE).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
        keep_other_files(output, folder, earlier_files)
        refuse_changing(output, folder, [source.path, *(Path(data).glob("*") if data else [])])
    if limit := source.spec.longest_output:
        logger.warning(f"the model stops writing at {limit} tokens, and {to} does not split long sentences for it")
    if to == "ctranslate2" and (forced := list(source.spec.framing.decoder_start[1:])):
        logger.warning(f"give CTranslate2 {forced} as each sentence's target_prefix, as {SETTINGS_FILE} says")
    if source.spec.context.window:
        logger.warning(f"{to} has no context window, so {output} translates each sentence alone")


def _usage(checkpoint: Checkpoint) -> dict[str, Any]:
    """What the user of an imported model's export must know."""
    if not checkpoint.origin:
        return {}
    return {
        "prompt": checkpoint.origin["prompt"],
        "target_prefix": checkpoint.spec.framing.decoder_start[1:],
        "longest_output": checkpoint.spec.longest_output,
    }


def _files_to_replace(output: Path) -> set[str]:
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return set()
    try:
        return set(json.loads((output / SETTINGS_FILE).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(f"{output} exists and `docnmt export` did not make it. Name a new or empty folder.") from None
