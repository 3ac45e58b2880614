"""The batches and steps of --cuda-graphs."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.training.graphed_steps import GraphedSteps
from support.architectures import PACKED, lively
from support.models import languages_of, random_document, task_of


@pytest.mark.parametrize(("seed", "max_tokens"), [(0, 4096), (1, 1000), (2, 250)])
def test_graphed_batches_keep_every_sentence_within_the_limit_in_few_shapes(seed, max_tokens):
    rng, model = np.random.default_rng(seed), lively("sentence")
    sizes = rng.gamma(3, 8, 6000).astype(int).clip(1, 200)
    sides = [SimpleNamespace(sizes=sizes + rng.integers(0, 3, len(sizes))) for _ in range(2)]
    documents = SimpleNamespace(neighbour_counts=lambda trust_unmarked: (np.zeros_like(sizes),) * 2)
    split = SimpleNamespace(source=sides[0], target=sides[1], documents=documents)
    dataset = DocumentDataset(split, model.batch_format, is_training=True)
    dataset.rounds_lengths = True
    batches = dataset.batch_by_size(dataset.ordered_indices(), max_tokens)
    assert sorted(np.concatenate(batches)) == list(range(len(sizes)))
    shape_of = GraphedSteps(model, None, None, max_tokens).shape_of
    shapes = [
        shape_of({"nsentences": len(rows), "sides": [torch.empty(len(rows), side.sizes[rows].max()) for side in sides]})
        for rows in batches
    ]
    places = np.prod(shapes, axis=1)
    assert places.max() <= max_tokens and len(set(shapes)) <= 26
    assert 2 * places.sum() <= 1.25 * sum(side.sizes.sum() for side in sides)


@pytest.mark.parametrize("name", PACKED)
def test_a_recording_meets_no_autograd_node_of_an_earlier_pass(name):
    """On a GPU such a node belongs to another stream, which breaks the recording."""
    model, criterion = lively(name).train(), MultiDecoderCrossEntropy(task_of(languages_of()), 0.1)
    model.trains_packed = True
    examples = [each if model.spec.translates else replace(each, target=None) for each in random_document(3)]
    sample, survivors = model.batch_format.collate(examples), []

    def compute(model, sample):
        result = criterion(model, sample)
        for weight in graphed.parameters:
            marks = torch.autograd.graph.get_gradient_edge(weight).node.metadata
            survivors.append("seen" in marks)
            marks["seen"] = True
        return result

    graphed = GraphedSteps(model, criterion, compute)
    for _ in range(2):
        graphed(sample, False)
    assert survivors and not any(survivors)
