"""What a task asks of a split before it makes a dataset of it."""

import logging

from fairseq_docnmt.data.folder import DataFolder, Split
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.flags import DocumentConfig

logger = logging.getLogger(__name__)


def upsampled(parts: list[Split], config: DocumentConfig) -> list[Split]:
    """Repeat the first part of the training data, as --upsample-primary asks."""
    if config.upsample_primary > 1 and len(parts) == 1:
        raise UserError(
            f"--upsample-primary repeats {config.train_subset} against {config.train_subset}1 and so on, or against "
            "--replay, but there is no such further data. Drop it."
        )
    return parts[:1] * max(1, config.upsample_primary) + parts[1:]


def no_references(folder: DataFolder, name: str, languages: Languages) -> UserError:
    return UserError(
        f"{name} in {folder.path} has no {languages.output.language} references, which training, validation, "
        "--score-reference, --prefix-size and --reference-context need. Prepare it from parallel text."
    )


def require_boundaries(folder: DataFolder, name: str, split: Split, is_training: bool) -> None:
    """For a model that needs neighbours: refuse a split that marks no documents, and warn of one that marks some."""
    if split.documents.marked.all():
        return
    if not split.documents.has_boundaries and (is_training or folder.manifest is None):
        raise UserError(
            f"This model needs neighbouring sentences, but {name} in {folder.path} has no document boundaries. "
            "Run `docnmt prepare` on text with a blank line between documents, or with a PREFIX.docids file."
        )
    effect = "its sentences get no neighbours" if is_training else "it counts as one document"
    logger.warning(f"{name} in {folder.path} has text without document boundaries; {effect}")
