"""The convolutional model of Khan et al. (2018): fairseq's fconv (Gehring et al. 2017) with the paper's dropout."""

from argparse import Namespace
from typing import Any

from fairseq.models import register_model
from fairseq.models.fconv import FConvModel, base_architecture, fconv_wmt_en_fr
from fairseq.tasks import FairseqTask

from fairseq_docnmt.models.presets import register_sizes
from fairseq_docnmt.models.stock_tasks import refuse_stock_task


@register_model("fconv_chained")
class FConvChained(FConvModel):
    @classmethod
    def build_model(cls, args: Namespace, task: FairseqTask) -> FConvModel:
        refuse_stock_task(args, task)
        return super().build_model(args, task)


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
