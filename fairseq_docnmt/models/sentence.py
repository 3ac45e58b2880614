"""fairseq's Transformer, in our sizes."""

from argparse import Namespace
from typing import Any

from fairseq.models import register_model
from fairseq.models.transformer import TransformerModel

from fairseq_docnmt.models.document_model import concatenation_of, refuse_stock_task
from fairseq_docnmt.models.presets import register_sizes


@register_model("sentence_transformer")
class SentenceTransformer(TransformerModel):
    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> TransformerModel:
        refuse_stock_task(args, task, concatenation_of(args), "document_translation")
        return TransformerModel.build_model(args, task)


register_sizes("sentence_transformer")
