"""fairseq's Transformer, weight for weight, in our sizes."""

from fairseq.models import register_model

from fairseq_docnmt.models.document_model import DocumentTransformer
from fairseq_docnmt.models.presets import register_sizes


@register_model("sentence_transformer")
class SentenceTransformer(DocumentTransformer):
    """It differs from fairseq's `transformer` only in that it can train on the packed path."""


register_sizes("sentence_transformer")
