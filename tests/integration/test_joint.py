import random
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from fairseq.logging import progress_bar

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.corpus.generated import write_documents
from fairseq_docnmt.data.examples import Example
from support.harness import PLUGIN, lines_of, prepare, refused, run, train, train_command, validations, weights

JOINT = "joint_skip_thought_transformer_tiny"


@pytest.mark.slow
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
