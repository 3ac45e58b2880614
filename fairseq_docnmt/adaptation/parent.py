"""The model that `adapt` starts from: a checkpoint, or anything that `import` takes."""

import logging
from dataclasses import dataclass
from pathlib import Path

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.languages import Languages, Side
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.importing import import_model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parent:
    name: str
    languages: tuple[str, str]
    """As the user's files spell them."""
    checkpoint: Checkpoint | None
    """None if it has to be imported."""

    @classmethod
    def find(cls, name: str | Path, source_lang: str | None, target_lang: str | None) -> "Parent":
        """Settle the languages without downloading anything, so that a mistake in the text shows at once."""
        checkpoint = Checkpoint(name) if Path(name).is_file() or Path(name).suffix == ".pt" else None
        if checkpoint is None or checkpoint.languages is None or checkpoint.languages.source.pipeline is None:
            if not (source_lang and target_lang):
                raise UserError(f"{name} has to be imported. Name its languages with -s and -t.")
            return cls(str(name), (source_lang, target_lang), None)
        own = checkpoint.languages
        if own.target is None or checkpoint.spec.context.is_built_in:
            raise UserError(
                f"{name} is not a sentence model, and `adapt` trains only those. Use fairseq-train with --init-from."
            )
        asked = source_lang or own.source.language, target_lang or own.target.language
        if not own.has_direction_of(Languages(*(Side(language, own.source.dictionary) for language in asked))):
            raise UserError(f"{name} translates {own.name}, not {'-'.join(asked)}. Check -s and -t.")
        return cls(str(name), asked, checkpoint)

    @property
    def files(self) -> list[Path]:
        path = Path(self.name)
        return sorted(filter(Path.is_file, [path, *path.glob("*")]))

    @property
    def identity(self) -> object:
        """What tells it from another parent, or from the same one after a change."""
        if self.checkpoint:
            return self.checkpoint.fingerprint
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in self.files] or self.name

    def load(self, import_to: Path) -> Checkpoint:
        if self.checkpoint:
            return self.checkpoint
        if not import_to.exists():
            logger.info(f"importing {self.name}")
            import_model(self.name, import_to, source_lang=self.languages[0], target_lang=self.languages[1])
        return Checkpoint(import_to)
