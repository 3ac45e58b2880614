"""What a checkpoint or a data folder holds."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.folder import DataFolder


def describe(path: str | Path) -> dict[str, Any]:
    """The JSON of `docnmt inspect`."""
    return _describe_folder(DataFolder(path)) if Path(path).is_dir() else _describe_checkpoint(Checkpoint(path))


def _describe_folder(folder: DataFolder) -> dict[str, Any]:
    if folder.manifest:
        return {key: value for key, value in folder.manifest.items() if key not in ("files", "checksums")}
    languages = folder.languages()
    source, target = folder.language_pair()
    sizes = {name: len(folder.load_split(name, languages).source) for name in folder.split_names()}
    return {
        "format_version": None,
        "source_lang": source,
        "target_lang": target,
        "pipeline": {},
        "dictionary_sizes": {side.language: len(side.dictionary) for side in languages.sides},
        "splits": {name: {"sentences": size, "documents": 1, "has_boundaries": False} for name, size in sizes.items()},
    }


def _describe_checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    sides = checkpoint.languages.sides if checkpoint.languages else []
    return {
        "format_version": checkpoint.record["format_version"] if checkpoint.record else None,
        "arch": checkpoint.arch,
        "parameters": sum(parameter.numel() for parameter in checkpoint.build_model().parameters()),
        "source_lang": sides[0].language if sides else None,
        "target_lang": sides[1].language if len(sides) > 1 else None,
        "pipeline": {side.language: side.pipeline.summary() for side in sides if side.pipeline},
        "dictionary_sizes": {side.language: len(side.dictionary) for side in sides},
        **{key: count for key, count in asdict(checkpoint.spec.context).items() if key.startswith("concat_")},
        "specification": checkpoint.spec.to_state(),
        "lineage": checkpoint.lineage,
    }
