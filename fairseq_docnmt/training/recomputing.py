"""--checkpoint-activations where fairseq's own wrapper fails."""

from functools import partial

from fairseq.modules.transformer_layer import TransformerDecoderLayerBase, TransformerEncoderLayerBase
from torch import nn
from torch.utils.checkpoint import checkpoint

from fairseq_docnmt.errors import UserError


def recompute_activations(model: nn.Module) -> None:
    """fairseq's wrapper gives no gradient to a layer whose input needs none, as behind frozen embeddings, and is
    missing from layers that a subclass builds. torch's own has neither fault."""
    config = getattr(model, "cfg", None)
    if not getattr(config, "checkpoint_activations", False):
        return
    layers = [m for m in model.modules() if isinstance(m, TransformerEncoderLayerBase | TransformerDecoderLayerBase)]
    is_wrapped = all("precheckpoint_forward" in vars(layer) for layer in layers)
    if is_wrapped and all(parameter.requires_grad for parameter in model.parameters()):
        return
    if getattr(config, "offload_activations", False):
        raise UserError(
            "--offload-activations does not work with frozen weights or context layers. Use --checkpoint-activations."
        )
    for layer in layers:
        layer.precheckpoint_forward = vars(layer).get("precheckpoint_forward", layer.forward)
        layer.forward = partial(checkpoint, layer.precheckpoint_forward, use_reentrant=False)
