"""The task `context_prediction`."""

from typing import NoReturn

from fairseq.tasks import register_task

from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.data.languages import Languages
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.flags import DocumentConfig
from fairseq_docnmt.models.interface import Model
from fairseq_docnmt.tasks.base import DocumentTask


@register_task("context_prediction", dataclass=DocumentConfig)
class ContextPrediction(DocumentTask):
    """Monolingual documents, or one side of parallel ones, as (previous, current, next) triples."""

    translates = False

    @classmethod
    def read_languages(cls, folder: DataFolder, cfg: DocumentConfig, of_model: Languages | None = None) -> Languages:
        return Languages(folder.side(cfg.source_lang or folder.language_pair()[0]))

    def finish_model(self, model: Model, from_checkpoint: bool) -> None:
        if self.cfg.eval_bleu:
            raise UserError("A pre-trained model does not translate, so it has no BLEU. Drop --eval-bleu.")

    def build_generator(self, *args: object, **kwargs: object) -> NoReturn:
        raise UserError("A pre-trained model does not translate. Give it to --init-from of a translation model.")
