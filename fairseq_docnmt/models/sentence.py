"""fairseq's Transformer, in our sizes."""

from argparse import Namespace
from typing import Any

from fairseq.models import register_model
from fairseq.models.transformer import TransformerModel

from fairseq_docnmt.data.examples import ContextUse
from fairseq_docnmt.models.document_model import refuse_stock_task
from fairseq_docnmt.models.presets import register_sizes


@register_model("sentence_transformer")
class SentenceTransformer(TransformerModel):
    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> TransformerModel:
        concatenation: dict[str, Any] = {key: getattr(args, key, 0) for key in ("concat_source", "concat_target")}
        refuse_stock_task(args, task, ContextUse(**concatenation), "document_translation")
        return TransformerModel.build_model(args, task)


register_sizes("sentence_transformer")
