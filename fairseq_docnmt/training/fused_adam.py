"""fairseq's Adam update in one fused kernel, on the optimiser's own state, so that checkpoints do not change."""

import math
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer
from fairseq.optim.adam import Adam
from torch.optim.adamw import adamw


def step_fused(optimizer: FairseqOptimizer) -> bool:
    """Take the step, if it is plain float32 Adam past its first update."""
    adam: Any = getattr(optimizer, "_optimizer", None)
    if type(adam) is not Adam or type(optimizer).__name__ != "FairseqAdam" or len(adam.param_groups) != 1:
        return False
    (group,) = adam.param_groups
    parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
    states = [adam.state[parameter] for parameter in parameters]
    steps = {state.get("step") for state in states}
    if len(steps) != 1 or None in steps or any(parameter.dtype != torch.float32 for parameter in parameters):
        return False
    step, (beta1, beta2) = int(steps.pop()), group["betas"]
    adamw(
        parameters,
        [parameter.grad for parameter in parameters],
        [state["exp_avg"] for state in states],
        [state["exp_avg_sq"] for state in states],
        [],
        list(torch.full((len(states),), float(step), device=parameters[0].device)),
        fused=True,
        amsgrad=False,
        maximize=False,
        beta1=beta1,
        beta2=beta2,
        lr=group["lr"],
        weight_decay=group["weight_decay"],
        eps=group["eps"] / math.sqrt(1 - beta2 ** (step + 1)),  # fairseq adds it before the bias correction.
    )
    for state in states:
        state["step"] = step + 1
    return True
