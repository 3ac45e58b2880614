"""An imported model is a native one: parents, adapters, a growing vocabulary, and every method."""

import os
import shutil
import signal

import pytest
import torch

from fairseq_docnmt import Translator, average, describe
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import UNK
from fairseq_docnmt.modules.adapters import has_adapters
from fairseq_docnmt.training import run as training_run
from support.harness import (
    SHARED,
    Process,
    assert_same_weights,
    built_once,
    generate,
    lines_of,
    needs_shared,
    prepare,
    refused,
    run,
    train,
    train_command,
    validations,
    weights,
    write_lines,
)  # fmt: skip

SHORT = "--max-len-b 8 --beam 2"


@pytest.fixture(scope="session")
def parent(public):
    return public("t5") / "imported.pt"


@pytest.fixture(scope="session")
def grown(store, parent, small_corpus):
    """Data like the parent, whose French has two letters that the parent lacks."""

    def build_data(folder):
        shutil.copytree(small_corpus, folder / "corpus")
        for path in (folder / "corpus").glob("*.fr"):
            write_lines(path, [line.replace("Le ", "Ǯœ ") for line in lines_of(path)])
        prepare(folder / "corpus", folder / "data", f"--like {parent}")

    return built_once(store / "grown", build_data) / "data"


@pytest.fixture(scope="session")
def child(store, parent, grown):
    flags = f"--init-from {parent} --lora-rank 8 --lr 3e-2 --warmup-updates 5 --max-update 80 --validate-interval 4 --save-interval 4"
    return (
        built_once(store / "adapted", lambda folder: train(grown, folder, "sentence_transformer", flags))
        / "checkpoint_last.pt"
    )


def translated(data, *models):
    return Translator.load(*models, beam=2, max_len=8, cpu=True, bare=True).translate([lines_of(data / "raw/test.en")])[
        0
    ]


def test_adapters_learn_new_letters_and_leave_the_parent_frozen(parent, child, grown):
    before, after = weights(parent), weights(child)
    for name, value in before.items():
        assert torch.equal(after[name][: len(value)], value), name
    matrices = [name for name in before if name.endswith(("_proj.weight", "fc1.weight", "fc2.weight"))]
    assert all(after[name.replace("weight", "lora_up")].any() for name in matrices) and len(matrices) == 32
    losses = [validation["loss"] for validation in validations(child.parent)]
    assert losses[-1] < losses[0]
    ensemble = Translator.load(child).ensemble
    example = Example(ensemble.languages.source.encode(["The"])[0], ensemble.languages.target.encode(["Ǯœ"])[0])
    assert ensemble.log_probs([example])[0][1].exp() > 0.2  # Of 250 tokens, with random frozen embeddings.
    assert after["decoder.output_projection.row_change"].any(1).all()
    assert not has_adapters(Translator.load(child).ensemble.models[0])
    assert generate(grown, child, SHORT) == translated(grown, child)


def test_merged_adapters_score_as_they_did_in_training(child, grown):
    found = run(f"docnmt select {child.parent} --data {grown} --max-len 4 --beam 1 --max-size 1 --last 1 --json").json
    assert list(found["losses"].values())[-1] == pytest.approx(
        validations(child.parent)[-1]["nll_loss"] * 0.6931, abs=2e-3
    )


@pytest.mark.slow
def test_a_killed_run_with_adapters_resumes_to_the_same_weights(parent, grown, tmp_path):
    own = shutil.copy(parent, tmp_path / "parent.pt")
    flags = f"--init-from {own} --lora-rank 2 --dropout 0.1 --max-update 9 --save-interval-updates 3"
    unbroken = train(grown, tmp_path / "unbroken", "sentence_transformer", flags)

    def die_in_update_5():
        count = training_run.TrainingRun.count_update
        training_run.TrainingRun.count_update = lambda self, n: (
            os.kill(os.getpid(), signal.SIGKILL) if n == 5 else count(self, n)
        )

    command = train_command(grown, tmp_path / "killed", "sentence_transformer", flags)
    assert Process(command, before=die_in_update_5).wait().code == -signal.SIGKILL
    os.remove(own)
    run(command)
    assert_same_weights(unbroken, tmp_path / "killed/checkpoint_last.pt")
    refused(command.replace("--lora-rank 2", "--lora-rank 3") + " --max-update 12", "another model")


@pytest.mark.slow
def test_both_training_paths_give_adapters_the_same_weights(public, small_corpus, tmp_path):
    for name in ("t5", "mbart50"):
        parent = public(name) / "imported.pt"
        data = prepare(small_corpus, tmp_path / name, f"--like {parent}")
        flags = f"--init-from {parent} --lora-rank 2 --max-update 3 --adam-eps 1e-3 --warmup-updates 1 --training-path"
        runs = [
            train(data, tmp_path / f"{name}-{path}", "sentence_transformer", f"{flags} {path}")
            for path in ("packed", "stock")
        ]
        assert_same_weights(*runs, tolerance=1e-4)


def test_the_parent_works_beside_a_child_with_more_tokens(parent, child, grown, small_corpus, tmp_path):
    alone = translated(grown, parent)
    assert generate(grown, parent, SHORT) == alone
    assert generate(grown, f"{parent}:{child}", SHORT) == translated(grown, child, parent) != alone
    older = prepare(small_corpus, tmp_path / "older", f"--like {parent}")
    assert generate(older, child, SHORT) == translated(grown, child)
    flags = f"--init-from {child} --replay {older} --replay-share 1 --max-update 1"
    assert len(describe(train(grown, tmp_path / "replayed", "sentence_transformer", flags))["lineage"]) == 3
    average([child, parent], tmp_path / "all-child.pt", [1, 0])
    assert translated(grown, tmp_path / "all-child.pt") == translated(grown, child)


def test_no_output_holds_a_token_that_is_not_text(parent, grown, tmp_path):
    state = torch.load(parent)
    symbols = Checkpoint(parent).languages.target.dictionary.symbols
    tempting = [UNK, 0, symbols.index("<extra_id_3>"), len(symbols) - 1]
    state["model"]["decoder.output_projection.bias"][tempting] = 30
    torch.save(state, tmp_path / "tempted.pt")
    for flags in ("", "--stock-generator", "--sampling --beam 1", "--int8"):
        lines = generate(grown, tmp_path / "tempted.pt", f"--max-len-b 4 {flags}", kind="H")
        assert all(lines) and not any("<" in line or "⁇" in line for line in lines)


def test_a_character_that_the_model_cannot_read_is_named(parent, child):
    assert (
        "line 2: the model cannot read Ǯ (U+01EE)"
        in run(f"docnmt translate {parent} --max-len 2", stdin="The.\nǮ.\n").err
    )
    assert "cannot read" not in run(f"docnmt translate {child} --max-len 2", stdin="The.\nǮ.\n").err


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("t5", "sentence_transformer --concat-source 1 --concat-target 1 --lora-rank 2"),
        ("t5", "joint_skip_thought_transformer --lora-rank 2"),
        ("t5", "context_encoder_transformer"),
        ("madlad", "explicit_context_transformer --lora-rank 2"),
        ("nllb", "context_attention_transformer --freeze-inherited"),
        ("marian", "sentence_transformer --concat-source 1 --concat-target 1"),
        ("marian-separate", "joint_skip_thought_transformer"),
    ],
)
def test_every_method_starts_from_an_imported_model(name, arch, public, small_corpus, tmp_path):
    parent = public(name) / "imported.pt"
    data = prepare(small_corpus, tmp_path / "data", f"--like {parent}")
    model = train(data, tmp_path / "run", arch, f"--init-from {parent} --max-update 2")
    assert generate(data, model, SHORT) == generate(data, model, f"{SHORT} --stock-generator")
    assert describe(model)["specification"]["framing"] == describe(parent)["specification"]["framing"]


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("name", "preparation"), [("t5", "--joined-dictionary"), ("madlad", ""), ("m2m100", "--subword subword-nmt")]
)
def test_a_chain_may_change_the_vocabulary(name, preparation, public, small_corpus, tmp_path):
    parent = public(name) / "imported.pt"
    data = prepare(small_corpus, tmp_path / "data", f"--vocab-size 400 {preparation}")
    first = train(data, tmp_path / "first", "sentence_transformer", f"--init-from {parent} --max-update 2")
    second = train(
        data, tmp_path / "second", "sentence_transformer", f"--init-from {first} --lora-rank 2 --max-update 2"
    )
    assert generate(data, second, SHORT) == translated(data, second)
    refused(f"docnmt export {second} --to huggingface -o {tmp_path}/exported", "vocabulary of its own")


@pytest.mark.slow
def test_a_plain_name_takes_the_parents_layout_and_a_sized_one_does_not(
    small_data, sentence_model, parent, grown, tmp_path
):
    flags = f"--init-from {sentence_model} --max-update 1"
    plain, sized = (
        train(small_data, tmp_path / arch, arch, flags)
        for arch in ("sentence_transformer", "sentence_transformer_tiny")
    )
    assert_same_weights(plain, sized)
    refused(train_command(small_data, tmp_path / "a", "sentence_transformer_small", flags), "does not fit")
    refused(
        train_command(small_data, tmp_path / "a", "sentence_transformer --encoder-layers 3", flags), "--encoder-layers"
    )
    refused(train_command(grown, tmp_path / "a", "sentence_transformer_tiny", f"--init-from {parent}"), "plain name")
    refused(train_command(grown, tmp_path / "a", "sentence_transformer_tiny", "--lora-rank 2"), "--init-from")
    fconv = train(small_data, tmp_path / "fconv", "fconv_chained_tiny", "--max-update 1")
    chained = train(small_data, tmp_path / "chained", "fconv_chained", f"--init-from {fconv} --max-update 1")
    assert describe(chained)["parameters"] == describe(fconv)["parameters"]
    refused(
        train_command(small_data, tmp_path / "a", "fconv_chained", f"--init-from {fconv} --lora-rank 2"),
        "Transformers only",
    )


@pytest.mark.slow
def test_the_tuned_average_is_the_best_mix_that_forgets_little_enough(
    data, corpus, small_corpus, sentence_model, tmp_path
):
    for split in ("train", "valid"):
        for name in ("en", "docids"):
            shutil.copy(small_corpus / f"{split}.{name}", tmp_path)
        write_lines(
            tmp_path / f"{split}.fr", [" ".join(line.split()[:-1]) for line in lines_of(small_corpus / f"{split}.fr")]
        )
    new = prepare(tmp_path, tmp_path / "new", f"--like {data}", ["train", "valid"])
    child = train(new, tmp_path / "run", "sentence_transformer", f"--init-from {sentence_model} --max-update 30")
    command = f"docnmt average {child} {sentence_model} --tune {new} --keep {small_corpus}/valid --beam 1 -o {tmp_path}/mix.pt"
    free, bound = (run(f"{command} --max-drop {drop} --straight-quotes --json").json for drop in (100, 5))
    assert free["best"]["drop"] > 5 >= bound["best"]["drop"] and free["best"]["tune_bleu"] > bound["best"]["tune_bleu"]
    assert bound["best"]["tune_bleu"] == max(mix["tune_bleu"] for mix in bound["tried"] if mix["drop"] <= 5)
    run(f"docnmt translate {tmp_path}/mix.pt -i {small_corpus}/valid.en --beam 1 -o {tmp_path}/out.fr")
    scores = run(f"docnmt score {tmp_path}/out.fr --ref {small_corpus}/valid.fr --straight-quotes --json").json
    assert (scores["systems"][0]["bleu"], scores["signatures"]["bleu"]) == (
        bound["best"]["keep_bleu"],
        bound["signature"],
    )
    assert "forgets too much" in run(f"{command} --max-drop 5").out
    refused(f"docnmt average {sentence_model} {child} --tune {new} -o {tmp_path}/mix.pt", "child first")
    refused(f"{command} --max-drop -1", "--max-drop")
    refused(f"{command} --weights 1 1", "no --weights")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    "preparation", ["--vocab-size 600", "--subword subword-nmt --vocab-size 80 --moses --moses-escape --truecase"]
)
def test_a_stock_folder_is_read_without_a_flag(preparation, small_corpus, tmp_path):
    for path in small_corpus.glob("*.*"):
        write_lines(
            tmp_path / path.name,
            [line.replace(" est ", " n'est ").replace(" is ", " isn't ") for line in lines_of(path)],
        )
    data = prepare(tmp_path, tmp_path / "data", preparation)
    model = train(data, tmp_path / "run", flags="--max-update 20 --share-decoder-input-output-embed")
    run(f"docnmt export {model} --to fairseq -o {tmp_path}/stock")
    (tmp_path / "stock/pipeline.json").unlink()
    for path in (tmp_path / "stock").glob("bpecodes.*"):  # As fastBPE writes them.
        write_lines(path, [f"{line} 7" for line in lines_of(path)[1:]])
    run(f"docnmt import {tmp_path}/stock -o {tmp_path}/imported.pt")
    assert describe(tmp_path / "imported.pt")["pipeline"] == describe(model)["pipeline"]
    assert (
        generate(data, tmp_path / "imported.pt", SHORT)
        == translated(data, model)
        == translated(data, tmp_path / "imported.pt")
    )
    train(data, tmp_path / "child", "sentence_transformer", f"--init-from {tmp_path}/imported.pt --max-update 1")
    refused(f"docnmt import {tmp_path}/stock -s fr -t en -o {tmp_path}/other.pt", "direction")
    for path in [*(tmp_path / "stock").glob("bpecodes.*"), *(tmp_path / "stock").glob("spm.*")]:
        path.unlink()
    refused(f"docnmt import {tmp_path}/stock -o {tmp_path}/other.pt", "subwords, but")
    assert not (tmp_path / "other.pt").exists()


@needs_shared
@pytest.mark.parametrize("name", ["transformer-small", "fconv-small"])
def test_real_stock_folders_translate_raw_text(name, tmp_path):
    # Neither names its languages, but fconv's dictionaries differ in size.
    run(f"docnmt import {SHARED}/models/{name} {'-s en' * (name != 'fconv-small')} -o {tmp_path}/model.pt")
    assert describe(tmp_path / "model.pt")["pipeline"]["fr"]["moses_escape"] == (name == "fconv-small")
    assert "'" in Translator.load(tmp_path / "model.pt", cpu=True).translate([["The image does not exist."]])[0][
        0
    ].replace("’", "'")
