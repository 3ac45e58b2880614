"""A folder with a stock fairseq model as one checkpoint of ours."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq.data import Dictionary

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.data.languages import Languages, Side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.families.family import Direction
from fairseq_docnmt.exchange.imported_state import imported_state
from fairseq_docnmt.text.bpe import CONTINUES
from fairseq_docnmt.text.escapes import shows_escapes
from fairseq_docnmt.text.lines import read_raw_lines
from fairseq_docnmt.text.pipeline import Pipeline
from fairseq_docnmt.text.sentencepieces import WORD_START

logger = logging.getLogger(__name__)

SETTINGS_FILE = "pipeline.json"
"""What `docnmt export` writes beside a model."""
_USUAL_CHECKPOINTS = ("model.pt", "checkpoint_best.pt", "checkpoint_last.pt")
_FILE_NAMES = {
    "sentencepiece": re.compile(r"(?!true).*\.(model|spm)"),
    "subword-nmt": re.compile(r"(.*[._-])?(bpe)?codes?(\..*)?", re.IGNORECASE),
    "truecase": re.compile(r".*truecase.*"),
}
_WORD_WITH_COMMA = re.compile(r"[^\W\d_]{2,},")
_LEAST_MARKED = 3
"""Any text may hold a few tokens that look like subwords, or like untokenised words."""


def holds_fairseq_model(path: Path) -> bool:
    return path.is_file() or (not (path / "config.json").exists() and any(path.glob("*.pt")))


def files_read(path: Path) -> list[Path]:
    checkpoint = path if path.is_file() else _checkpoint_in(path)
    return [checkpoint, *(file for file in checkpoint.parent.iterdir() if file.suffix != ".pt")]


def from_fairseq(path: Path, direction: Direction) -> dict[str, Any]:
    """`path` is the folder, or one of several checkpoints in it."""
    if direction.prefix is not None:
        raise UserError(f"--prefix is for T5, and {path} is a fairseq model.")
    checkpoint = Checkpoint(path if path.is_file() else _checkpoint_in(path))
    if checkpoint.languages and checkpoint.languages.source.pipeline:
        raise UserError(f"{checkpoint} stands alone already, and needs no import. Use it as it is.")
    folder = DataFolder(checkpoint.path.parent)
    pair = _language_pair(checkpoint, folder.path, direction)
    languages = Languages(*(_side(checkpoint, folder, language, pair) for language in pair))
    checkpoint.check_fits(languages, folder.path)
    weights = checkpoint.build_model(languages).state_dict()
    stage = {**checkpoint.lineage[-1], "data": str(path)}
    return imported_state(checkpoint.model_config, checkpoint.spec, languages, weights, stage)


def _checkpoint_in(folder: Path) -> Path:
    usual = [folder / name for name in _USUAL_CHECKPOINTS if (folder / name).exists()]
    found = usual[:1] or sorted(folder.glob("*.pt"))
    if len(found) > 1:
        raise UserError(f"{folder} holds {', '.join(path.name for path in found)}. Give the path of one of them.")
    return found[0]


def _language_pair(checkpoint: Checkpoint, folder: Path, direction: Direction) -> list[str]:
    trained = [checkpoint.task_setting(key) for key in ("source_lang", "target_lang")]
    present = sorted(path.name.split(".")[1] for path in folder.glob("dict.*.txt"))
    if not present:
        raise UserError(f"{folder} has no dict.*.txt. Put the model's dictionaries beside {checkpoint.path.name}.")
    pair = [given or stored for given, stored in zip(direction[:2], trained, strict=True)]
    others = [language for language in present if language not in pair]
    if pair.count(None) == 1 and len(others) == 1:
        pair[pair.index(None)] = others[0]
    if pair == [None, None] and len(present) == 2:
        sizes = [len(DataFolder(folder).side(language).dictionary) for language in present]
        rows = len(checkpoint.placeholder_languages().source.dictionary)
        pair = pair if sizes[0] == sizes[1] else present[:: 1 if sizes[0] == rows else -1]
    if None in pair:
        raise UserError(f"{checkpoint} does not name its languages. Give them with -s and -t.")
    return pair


def _side(checkpoint: Checkpoint, folder: DataFolder, language: str, pair: Sequence[str]) -> Side:
    side = folder.side(language)
    if side.pipeline:
        return side
    dictionary, (other,) = side.dictionary, set(pair) - {language} or {""}
    kind = _subword_kind(dictionary)
    model_file = _file_of(folder.path, kind, language, other) if kind != "none" else None
    if kind != "none" and model_file is None:
        wanted = "spm.model" if kind == "sentencepiece" else "bpecodes"
        raise UserError(f"dict.{language}.txt holds {kind} subwords, but {folder.path} has no {wanted}. Put it there.")
    read = _subword_nmt_codes if kind == "subword-nmt" else Path.read_bytes
    truecase_file = _file_of(folder.path, "truecase", language, other)
    pipeline = Pipeline(
        language,
        kind,
        subword_model=read(model_file) if model_file else None,
        truecase_model=truecase_file.read_bytes() if truecase_file else None,
        **_moses_steps(checkpoint, folder.path, side, kind),
    )
    try:
        pipeline.encode(["check"])
    except UserError as error:
        raise UserError(f"{model_file}: {error}") from None
    return Side(language, dictionary, pipeline)


def _subword_kind(dictionary: Dictionary) -> str:
    marks = {
        "sentencepiece": sum(token.startswith(WORD_START) for token in dictionary.symbols),
        "subword-nmt": sum(token.endswith(CONTINUES) for token in dictionary.symbols),
        "none": _LEAST_MARKED,
    }
    return max(marks, key=marks.__getitem__)


def _file_of(folder: Path, kind: str, language: str, other_language: str) -> Path | None:
    def names(path: Path, wanted: str) -> bool:
        return wanted in re.split(r"[._-]", path.name)

    found = sorted(path for path in folder.iterdir() if _FILE_NAMES[kind].fullmatch(path.name) and path.is_file())
    found = [path for path in found if names(path, language) or not names(path, other_language)]
    found = [path for path in found if names(path, language)] or found
    if len(found) > 1:
        raise UserError(f"{folder} has {' and '.join(path.name for path in found)} for {language}. Keep one there.")
    return found[0] if found else None


def _subword_nmt_codes(path: Path) -> bytes:
    """fastBPE writes the same merges, each with a count, and no version."""
    merges = [line.split() for line in read_raw_lines(path) if line.strip()]
    if not all(len(fields) == 3 and fields[2].isdigit() for fields in merges):
        return path.read_bytes()
    return "".join(["#version: 0.2\n", *(f"{left} {right}\n" for left, right, _ in merges)]).encode()


def _moses_steps(checkpoint: Checkpoint, folder: Path, side: Side, kind: str) -> dict[str, Any]:
    """No file states them, unless we wrote it, but they leave their marks in the dictionary."""
    if (folder / SETTINGS_FILE).exists():
        stated = json.loads((folder / SETTINGS_FILE).read_bytes())["pipeline"][side.language]
        return {key: value for key, value in stated.items() if key.startswith("moses")}
    tokens = {token.strip(WORD_START) for token in side.dictionary.symbols}
    escapes = bool(shows_escapes(tokens))
    if kind == "sentencepiece":
        stored = (checkpoint.state.get("cfg") or {}).get("tokenizer") or {}
        is_tokenised = escapes or stored.get("_name") == "moses"
    else:
        is_tokenised = escapes or sum(map(bool, map(_WORD_WITH_COMMA.fullmatch, tokens))) < _LEAST_MARKED
    return {"moses": is_tokenised, "moses_escape": escapes, "moses_hyphens": is_tokenised and "@-@" in tokens}
