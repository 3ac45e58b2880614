"""The convolutional model of Khan et al. (2018): fairseq's fconv (Gehring et al. 2017) with the paper's dropout."""

from argparse import Namespace
from typing import Any

from fairseq.models import register_model
from fairseq.models.fconv import FConvModel, base_architecture, fconv_wmt_en_fr
from torch import Tensor

from fairseq_docnmt.models.document_model import Losses
from fairseq_docnmt.models.interface import Task
from fairseq_docnmt.models.presets import register_sizes
from fairseq_docnmt.models.stock_tasks import refuse_stock_task
from fairseq_docnmt.modules.allow_lists import PACKED_FCONV, unlisted_part
from fairseq_docnmt.modules.packed_fconv import fconv_features


@register_model("fconv_chained")
class FConvChained(FConvModel):
    @classmethod
    def build_model(cls, args: Namespace, task: Task) -> FConvModel:
        refuse_stock_task(args, task)
        stock = super().build_model(args, task)
        return cls(stock.encoder, stock.decoder)

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        prev_output_tokens: Tensor,
        losses: Losses | None = None,
        keeps_padding: bool = False,
        **options: Any,
    ) -> Any:
        """Given `losses`, it takes the packed path, and returns the loss terms in place of fairseq's logits."""
        if losses is None:
            return super().forward(src_tokens, src_lengths, prev_output_tokens, **options)
        features = fconv_features(self.encoder, self.decoder, src_tokens, prev_output_tokens, keeps_padding)
        return losses("target", features, self.decoder.fc3)

    def can_train_packed(self) -> bool:
        parts = (unlisted_part(part, PACKED_FCONV, name) for name, part in self.named_children())
        return type(self) is FConvChained and not any(parts) and not self.batch_format.left_pad_target


def _size(width: int, encoder_layers: str, decoder_layers: str) -> dict[str, Any]:
    widths = dict.fromkeys(("encoder_embed_dim", "decoder_embed_dim", "decoder_out_embed_dim"), width)
    return {**widths, "encoder_layers": encoder_layers, "decoder_layers": decoder_layers}


def _published_size() -> dict[str, Any]:
    args = Namespace()
    fconv_wmt_en_fr(args)
    return {key: value for key, value in vars(args).items() if key.endswith(("_dim", "_layers"))}


_SIZES = {
    "": {},
    "_wmt_en_fr": _published_size(),
    "_small": _size(192, "[(256, 3)] * 4", "[(256, 3)] * 3"),
    "_tiny": _size(48, "[(48, 3)] * 2", "[(48, 3)] * 2"),
}
register_sizes("fconv_chained", _SIZES, base_architecture, dropout=0.2)
