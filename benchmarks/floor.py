"""What one core allows: updates of a Transformer in plain torch, with no padding and almost free dropout.

A bound, not a product. It prints the target tokens a second of each kind of matrix product, as JSON.
"""

import argparse
import json
import time

import torch
import torch.nn.functional as F
from torch import nn

from fairseq_docnmt import tune_process

SENTENCES, LENGTH, TYPES, CHUNK = 116, 32, 8000, 512


def default_product(first, second):
    return first @ second.T


def onednn_product(first, second):
    return torch.ops.mkldnn._linear_pointwise(first, second, None, "none", [], "")


class Product(torch.autograd.Function):
    multiply = default_product

    @staticmethod
    def forward(ctx, rows, weight):
        ctx.save_for_backward(rows, weight)
        return Product.multiply(rows, weight)

    @staticmethod
    def backward(ctx, gradient):
        rows, weight = ctx.saved_tensors
        return Product.multiply(gradient, weight.T), Product.multiply(gradient.T, rows.T)


class Linear(nn.Linear):
    def forward(self, states):
        return Product.apply(states.flatten(0, 1), self.weight).add_(self.bias).unflatten(0, states.shape[:2])


class Layer(nn.Module):
    def __init__(self, width, inner, heads, reads_source):
        super().__init__()
        self.heads, self.norms = heads, nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + reads_source))
        self.own, self.own_output = Linear(width, 3 * width), Linear(width, width)
        self.up, self.down = Linear(width, inner), Linear(inner, width)
        if reads_source:
            self.queries, self.keys, self.output = Linear(width, width), Linear(width, 2 * width), Linear(width, width)

    def attend(self, *parts, is_causal=False):
        by_head = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2).float() for part in parts)
        return (
            F.scaled_dot_product_attention(*by_head, is_causal=is_causal).transpose(1, 2).flatten(2).type_as(parts[0])
        )

    def forward(self, states, kept, source=None):
        read = self.attend(*self.own(self.norms[0](states)).chunk(3, -1), is_causal=source is not None)
        states = states + kept * self.own_output(read)
        if source is not None:
            read = self.attend(self.queries(self.norms[2](states)), *self.keys(source).chunk(2, -1))
            states = states + kept * self.output(read)
        return states + kept * self.down(self.up(self.norms[1](states)).relu())


def tokens_a_second(dtype, layers, width, inner, heads):
    table = nn.Embedding(TYPES, width)
    nn.init.normal_(table.weight, std=width**-0.5)
    encoder, decoder = (
        nn.ModuleList(Layer(width, inner, heads, side) for _ in range(layers)) for side in (False, True)
    )
    model = nn.ModuleList([table, encoder, decoder]).to(dtype)
    masters = [weight.detach().float().clone() for weight in model.parameters()]
    optimizer, kept = (
        torch.optim.Adam(masters, 1e-4, fused=True),
        (torch.rand(SENTENCES, LENGTH, width) > 0.1).to(dtype),
    )
    sources, targets = torch.randint(TYPES, (2, SENTENCES, LENGTH))

    def update():
        start = time.process_time()
        model.zero_grad()
        source, states = table(sources), table(targets)
        for layer in encoder:
            source = layer(source, kept)
        for layer in decoder:
            states = layer(states, kept, source)
        weight, of_states, of_weight = table.weight.detach(), [], torch.zeros(TYPES, width)
        for rows, wanted in zip(
            states.detach().flatten(0, 1).split(CHUNK), targets.flatten().split(CHUNK), strict=True
        ):
            gradient = Product.multiply(rows, weight).softmax(1)
            gradient[torch.arange(len(rows)), wanted] -= 1
            of_states.append(Product.multiply(gradient, weight.T))
            of_weight += Product.multiply(gradient.T, rows.T)
        states.backward(torch.cat(of_states).view_as(states))
        table.weight.grad += of_weight
        for master, parameter in zip(masters, model.parameters(), strict=True):
            master.grad = parameter.grad.float()
        optimizer.step()
        for master, parameter in zip(masters, model.parameters(), strict=True):
            parameter.data.copy_(master)
        return time.process_time() - start

    return SENTENCES * LENGTH / min(update() for _ in range(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs=4, help="layers, width, feed-forward width and heads")
    parser.add_argument("--bfloat16", action="store_true")
    args = parser.parse_args()
    tune_process()
    kinds = {"MKL": (torch.float32, default_product), "oneDNN": (torch.float32, onednn_product)}
    speeds = {}
    for name, (dtype, Product.multiply) in (
        {"bfloat16": (torch.bfloat16, default_product)} if args.bfloat16 else kinds
    ).items():
        speeds[name] = tokens_a_second(dtype, *args.sizes)
    print(json.dumps(speeds))
