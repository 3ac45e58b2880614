"""What our tasks add to a fairseq checkpoint, and how each format version of it is read."""

from typing import Any

from typing_extensions import NotRequired, TypedDict

from fairseq_docnmt.checkpoints.corrections import corrected
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.models.factory import Settings, specify
from fairseq_docnmt.specification.model import RECORD_KEY, ModelSpec

FORMAT_VERSION = 2

Record = dict[str, Any]
Stage = dict[str, Any]
"""One entry of a record's `lineage`: a run's architecture, data, updates and times."""


class Origin(TypedDict):
    """What an imported model, and each of its children, keeps of its Hugging Face folder in order to return there."""

    name: str
    files: dict[str, bytes]
    """Its settings and its tokenizer."""
    prompt: str
    """What a user of transformers types before each sentence."""
    asked_target: NotRequired[str]
    """The target as it was given, which may be one of the model's own codes."""


def task_state(languages: Languages, spec: ModelSpec, lineage: list[Stage], **progress: Any) -> dict[str, Record]:
    """`progress` is what a run needs to resume, and any `origin`."""
    record = {"format_version": FORMAT_VERSION, "languages": languages.to_state(), "specification": spec.to_state()}
    return {RECORD_KEY: {**record, "lineage": lineage, **progress}}


def record_of(state: dict[str, Record] | None, path: object = "The checkpoint") -> Record | None:
    """From a checkpoint's `task_state`; None for a stock checkpoint."""
    record = (state or {}).get(RECORD_KEY)
    if record and record["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {record['format_version']}, newer than this release's {FORMAT_VERSION}. "
            "Upgrade fairseq_docnmt."
        )
    return corrected(record) if record and record.get("origin") else record


def specification_of(record: Record | None, settings: Settings) -> ModelSpec:
    """Stock checkpoints and those of version 1 store none, but fairseq's settings say all there is to say of them."""
    if record is None:
        return specify(settings)
    if record["format_version"] == 1:
        return specify(settings, concat_source=record["concat_source"], concat_target=record["concat_target"])
    return ModelSpec.from_state(record["specification"])
