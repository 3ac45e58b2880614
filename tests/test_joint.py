import random
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
import torch.nn.functional as F
from fairseq.logging import progress_bar
from harness import PLUGIN, lines_of, prepare, refused, run, train, train_command, validations, weights
from models import build, languages_of, neighbour, random_document, task_of

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.corpus.generated import write_documents
from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.data.examples import Example

JOINT = "joint_skip_thought_transformer_tiny"


def sentence_loss(encoder, decoder, source, target, smoothing):
    """One unpadded sentence, through torch's own loss."""
    if target is None:
        return 0.0
    encoded = encoder(torch.tensor(source)[None])
    logits = decoder(torch.tensor([[2, *target[:-1]]]), encoder_out=encoded)[0][0]
    types = logits.size(1)  # fairseq spreads the smoothing over the other types, torch over all.
    return F.cross_entropy(
        logits, torch.tensor(target), reduction="sum", label_smoothing=smoothing * types / (types - 1)
    )


@pytest.mark.parametrize(
    ("sides", "given", "expected"),
    [
        ("both", (None, None), (0.5, 0.3)),
        ("prev", (None, None), (0.5, 0)),
        ("next", (None, None), (0, 0.5)),
        ("both", (0.2, 0.9), (0.2, 0.9)),
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_the_loss_is_equation_1(sides, given, expected, is_packed):
    model = build(JOINT, context_sides=sides).train()
    model.trains_packed = is_packed
    examples = random_document(3) + random_document(1, seed=1)
    criterion = MultiDecoderCrossEntropy(task_of(languages_of()), 0.1, *given)
    loss, sample_size, _ = criterion(model, model.batch_format.collate(examples))
    total = sum(sentence_loss(model.encoder, model.decoder, e.source, e.target, 0.1) for e in examples)
    for name, weight in zip(("prev", "next"), expected, strict=True):
        assert hasattr(model, f"{name}_decoder") == bool(weight)
        for e in examples if weight else []:
            total += weight * sentence_loss(
                model.encoder, getattr(model, f"{name}_decoder"), e.source, neighbour(e, name), 0.1
            )
    assert loss.item() == pytest.approx(total.item(), rel=1e-5)
    assert sample_size == sum(len(example.target) for example in examples)


def test_with_both_weights_zero_the_gradients_are_the_baselines():
    joint, baseline = build(JOINT), build("sentence_transformer_tiny", seed=1)
    assert not joint.load_state_dict(baseline.state_dict(), strict=False).unexpected_keys
    for model in (joint, baseline):
        criterion = MultiDecoderCrossEntropy(task_of(languages_of()), 0.1, 0.0, 0.0)
        criterion(model.train(), model.batch_format.collate(random_document(5)))[0].backward()
    for name, parameter in baseline.named_parameters():
        torch.testing.assert_close(joint.get_parameter(name).grad, parameter.grad, atol=1e-5, rtol=1e-4)


def test_a_batch_of_lone_sentences_still_reaches_every_parameter():
    """Otherwise training on several devices stops."""
    model = build(JOINT).train()
    criterion = MultiDecoderCrossEntropy(task_of(languages_of()))
    criterion(model, model.batch_format.collate(random_document(1)))[0].backward()
    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in model.parameters())


def test_each_extra_decoder_learns_its_neighbour(tmp_path):
    rng = random.Random(0)
    for split in ("train", "valid"):
        starts = [rng.randrange(12) for _ in range(150)]
        write_documents(tmp_path / split, [[(f"n{(n + i) % 12}", "x") for i in range(4)] for n in starts])
    data = prepare(tmp_path, tmp_path / "data", "--subword none", splits=["train", "valid"])
    checkpoint = Checkpoint(
        train(data, tmp_path / "run", JOINT, "--max-update 80 --max-tokens 200 --no-epoch-checkpoints")
    )
    model, side = checkpoint.build_model(), checkpoint.languages.source
    inputs = model.batch_format.encoder_input([Example(ids) for ids in side.encode([f"n{n}" for n in range(12)])])
    for name, step in (("prev", -1), ("next", 1)):
        logits, _ = getattr(model, f"{name}_decoder")(torch.full((12, 1), 2), encoder_out=model.encoder(**inputs))
        assert [side.decode(ids) for ids in logits.argmax(2).tolist()] == [f"n{(n + step) % 12}" for n in range(12)]


def test_the_baseline_and_step_two_have_table_9s_parameters():
    with torch.device("meta"):
        baseline, joint = build("sentence_transformer", 30_000), build("joint_skip_thought_transformer", 30_000)
    kept = [p for name, p in joint.named_parameters() if name.startswith(("encoder.", "decoder."))]
    assert sum(p.numel() for p in baseline.parameters()) == sum(p.numel() for p in kept) == 90_218_496
    assert joint.prev_decoder.embed_tokens is joint.next_decoder.embed_tokens is joint.encoder.embed_tokens


def test_step_two_starts_at_step_ones_target_loss(data, joint_model, tmp_path):
    child = train(data, tmp_path, flags=f"--init-from {joint_model} --lr 1e-12 --max-update 1")
    step_one = validations(joint_model.parent)[-1]
    assert validations(tmp_path)[0]["loss"] == pytest.approx(step_one["target_loss"], abs=1e-3)
    assert step_one["loss"] == pytest.approx(
        step_one["target_loss"] + 0.5 * step_one["prev_loss"] + 0.3 * step_one["next_loss"], abs=3e-3
    )
    assert torch.load(joint_model)["extra_state"]["best"] == step_one["target_loss"]
    assert all(name.startswith(("encoder.", "decoder.")) for name in weights(child))
    lineage = run(f"docnmt inspect {child} --json").json["lineage"]
    assert [(stage["arch"][:5], stage["updates"]) for stage in lineage] == [("sente", 300), ("joint", 30), ("sente", 1)]


def test_flags_override_a_preset(small_data, tmp_path):
    path = train(small_data, tmp_path, JOINT, "--encoder-layers 1 --encoder-embed-dim 32 --max-update 1")
    model = Checkpoint(path).build_model()
    assert (len(model.encoder.layers), len(model.prev_decoder.layers), model.decoder.embed_dim) == (1, 2, 32)


def test_mistakes_are_named(small_data, small_corpus, tmp_path):
    refused(train_command(small_data, tmp_path, JOINT, task="translation"), "--task document_translation")
    refused(train_command(small_data, tmp_path, JOINT, "--criterion cross_entropy"), "multi_decoder_cross_entropy")
    refused(train_command(tmp_path / "missing", tmp_path, JOINT), "missing", "docnmt prepare")
    refused(train_command(small_data, tmp_path, JOINT, "--share-all-embeddings"), "--joined-dictionary")
    prefixes = f"--trainpref {small_corpus}/train --validpref {small_corpus}/valid"
    run(f"fairseq-preprocess -s en -t fr {prefixes} --destdir {tmp_path}/stock {PLUGIN}")
    refused(train_command(tmp_path / "stock", tmp_path, JOINT), "no document boundaries", ".docids")


def test_each_loss_term_reaches_tensorboard_and_wandb(small_data, tmp_path):
    def record(service, *names):
        with open(tmp_path / service, "a") as file:
            print(*names, sep="\n", file=file)

    def stand_in_for_both():
        progress_bar.wandb = Mock(log=lambda values, step: record("wandb", *values))
        progress_bar.SummaryWriter = lambda folder: Mock(
            add_scalar=lambda key, *_: record("tensorboard", f"{Path(folder).name}/{key}")
        )

    flags = f"--max-update 2 --log-interval 1 --tensorboard-logdir {tmp_path}/board --wandb-project test"
    train(small_data, tmp_path / "run", "joint_skip_thought_transformer_tiny", flags, before=stand_in_for_both)
    terms = {f"{stage}/{term}_loss" for stage in ("train_inner", "valid") for term in ("target", "prev", "next")}
    assert terms <= set(lines_of(tmp_path / "wandb")) & set(lines_of(tmp_path / "tensorboard"))
