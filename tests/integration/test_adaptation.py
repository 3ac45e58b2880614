import argparse
import gc
import random
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from fairseq.logging.meters import AverageMeter

from fairseq_docnmt import DecodingOptions, Translator, select, tune_average
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.translation.ensemble import Ensemble
from support.harness import (
    assert_same_weights,
    built_once,
    generate,
    lines_of,
    prepare,
    refused,
    run,
    train,
    train_command,
    write_lines,
)

FCONV, TRANSFORMER = "fconv_chained_tiny", "sentence_transformer_tiny"
BPE = "--subword subword-nmt --joined-dictionary --vocab-size"
UNCHANGED = "--lr 1e-30 --max-update 1"


@pytest.fixture(scope="module")
def bpe_data(store, small_corpus):
    return built_once(store / "bpe-data", lambda folder: prepare(small_corpus, folder, f"{BPE} 120"))


@pytest.fixture(scope="module")
def fconv_run(store, bpe_data):
    return built_once(
        store / "fconv-run", lambda folder: train(bpe_data, folder, FCONV, "--max-epoch 6 --max-tokens 200 --lr 2e-2")
    )


def logits_by_token(path, text="The baker buys a green lamp today."):
    checkpoint = Checkpoint(path)
    model, (source, target) = checkpoint.build_model(), checkpoint.languages.sides
    batch = model.batch_format.collate([Example(source.encode([text])[0], target.encode(["Le boulanger achète"])[0])])
    return dict(zip(target.dictionary.symbols, model(**batch["net_input"])[0][0].T.detach(), strict=True))


def effective_weights(path):
    model = Checkpoint(path).build_model()
    model.make_generation_fast_()  # fairseq's own folding of weight norm
    return model.state_dict()


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize(
    "arch", [FCONV, f"{FCONV} --share-input-output-embed", TRANSFORMER, f"{TRANSFORMER} --share-all-embeddings"]
)
def test_a_shuffled_and_enlarged_dictionary_keeps_the_parents_logits(arch, small_corpus, bpe_data, tmp_path):
    parent = train(bpe_data, tmp_path / "parent", arch, "--max-update 5")
    entries = [*lines_of(bpe_data / "dict.en.txt"), "unheard 1", "ΩΩ 1"]
    random.Random(0).shuffle(entries)
    flags = (
        f"--bpe-codes {bpe_data}/bpecodes.en --joined-dictionary --srcdict {write_lines(tmp_path / 'dict', entries)}"
    )
    data = prepare(small_corpus, tmp_path / "data", flags)
    log = run(train_command(data, tmp_path / "child", arch, f"--init-from {parent} {UNCHANGED}")).out
    before, after = logits_by_token(parent), logits_by_token(tmp_path / "child/checkpoint_last.pt")
    torch.testing.assert_close({token: after[token] for token in before}, before)
    assert f"fr: {len(before) / len(after):.1%} of types and 100.0% of running text carried over" in log


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("is_stock", [False, True])
def test_a_new_token_starts_from_the_parents_pieces(is_stock, small_corpus, tmp_path):
    # With one merge, the parent knows only characters, so its model and longest matches must agree.
    characters = prepare(small_corpus, tmp_path / "characters", f"{BPE} 1")
    parent = train(
        characters,
        tmp_path / "parent",
        FCONV,
        "--max-update 3",
        task="translation" if is_stock else "document_translation",
    )
    data = prepare(small_corpus, tmp_path / "data", f"{BPE} 500")
    child = train(data, tmp_path / "child", FCONV, f"--init-from {parent} --init-dicts {characters} {UNCHANGED}")
    old, new = ([line.split()[0] for line in lines_of(folder / "dict.fr.txt")] for folder in (characters, data))
    pieces = [4 + old.index(piece) for piece in ("v@@", "e@@", "n@@", "d")]
    for name in ("decoder.embed_tokens.weight", "decoder.fc3.weight", "decoder.fc3.bias"):
        torch.testing.assert_close(
            effective_weights(child)[name][4 + new.index("vend")], effective_weights(parent)[name][pieces].mean(0)
        )


def test_a_sentencepiece_parent_gives_its_pieces_to_a_bpe_child(sentence_model, bpe_data, tmp_path):
    child = Checkpoint(train(bpe_data, tmp_path, flags=f"--init-from {sentence_model} {UNCHANGED}"))
    parent, name = Checkpoint(sentence_model), "encoder.embed_tokens.weight"
    row = child.weights[name][child.languages.source.dictionary.index("very")]
    torch.testing.assert_close(row, parent.weights[name][parent.languages.source.dictionary.index("▁very")])


def test_the_fconv_layout_of_2017_loads(fconv_run, bpe_data, tmp_path, monkeypatch):
    modern = Checkpoint(fconv_run / "checkpoint_last.pt")
    model = modern.build_model()
    model.decoder.upgrade_state_dict({})  # fairseq's own conversion to the old layout
    old_weights = {name: value for name, value in model.state_dict().items() if name != "decoder.version"}
    assert old_weights["decoder.convolutions.0.weight_g"].shape == (3, 1, 1)
    for layer in (0, 1):
        old_weights[f"decoder.convolutions.{layer}.weight_v"] = (
            3 * old_weights[f"decoder.convolutions.{layer}.weight_v"]
        )
    sizes = {key: value for key, value in vars(modern.model_config).items() if key.endswith(("_dim", "_layers"))}
    history = [{"criterion_name": "CrossEntropyCriterion", "best_loss": 2.0}]
    state = {
        "args": argparse.Namespace(arch="fconv", max_positions=1024, **sizes),
        "model": old_weights,
        "optimizer_history": history,
    }
    state["extra_state"] = {"epoch": 30, "batch_offset": 0, "val_loss": 2.0, "train_meters": {"loss": AverageMeter()}}
    monkeypatch.setattr(AverageMeter, "__module__", "fairseq.meters")
    torch.save(state, tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    monkeypatch.undo()
    child = train(
        bpe_data, tmp_path / "child", FCONV, f"--init-from {tmp_path}/old.pt --init-dicts {bpe_data} {UNCHANGED}"
    )
    torch.testing.assert_close(logits_by_token(child), logits_by_token(modern.path), atol=1e-4, rtol=1e-4)
    assert generate(bpe_data, tmp_path / "old.pt", "--max-len-b 9") == generate(bpe_data, modern.path, "--max-len-b 9")
    stages = run(f"docnmt inspect {child} --json").json["lineage"]
    assert [(stage["arch"], stage["epochs"]) for stage in stages] == [("fconv", 30), (FCONV, 1)]
    assert stages[1]["data"] == str(bpe_data) and stages[1]["seconds_per_epoch"] > 0


def test_an_ensembles_probabilities_are_the_mean_of_its_members(fconv_run, bpe_data, small_corpus):
    paths = [str(fconv_run / f"checkpoint{epoch}.pt") for epoch in (2, 6)]
    first, second, both = (
        2 ** np.array(" ".join(generate(bpe_data, path, "--score-reference", kind="P")).split(), float)
        for path in (*paths, ":".join(paths))
    )
    np.testing.assert_allclose(both, (first + second) / 2, rtol=1e-3)
    translator = Translator.load(paths, max_len=12, prune=0)
    example = Example(translator.ensemble.languages.source.encode(lines_of(small_corpus / "test.en")[:1])[0])
    best = translator.search.decode([example])[0][0]
    members = [
        Translator.load(path).ensemble.log_probs([replace(example, target=best["tokens"].numpy())])[0] for path in paths
    ]
    torch.testing.assert_close(
        best["positional_scores"].exp(), (members[0].exp() + members[1].exp()) / 2, atol=1e-5, rtol=1e-3
    )
    translated = run(f"docnmt translate {' '.join(paths)} -i {small_corpus}/test.en --max-len 12 --bare").out.split(
        "\n"
    )[:-1]
    assert translated == generate(bpe_data, ":".join(paths), "--max-len-b 12 --no-repeat-ngram-size 99")


def test_an_average_is_the_weighted_mean_of_the_effective_weights(fconv_run, bpe_data, tmp_path):
    paths = [fconv_run / "checkpoint1.pt", fconv_run / "checkpoint6.pt"]
    run(f"docnmt average {paths[0]} {paths[1]} --weights 1 3 -o {tmp_path}/mean.pt")
    first, second = map(effective_weights, paths)
    torch.testing.assert_close(
        dict(effective_weights(tmp_path / "mean.pt")), {name: (first[name] + 3 * second[name]) / 4 for name in first}
    )
    assert generate(bpe_data, tmp_path / "mean.pt", "--max-len-b 3")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("task", ["translation", "document_translation"])
def test_only_checkpoints_that_belong_together_are_averaged(task, bpe_data, tmp_path):
    one, other = (
        train(bpe_data, tmp_path / str(seed), flags=f"--max-epoch 2 --seed {seed}", task=task) for seed in (1, 2)
    )
    run(f"docnmt average {one} {one.with_name('checkpoint1.pt')} -o {tmp_path}/mean.pt")
    refused(f"docnmt average {one} {other} -o {tmp_path}/bad.pt", "do not belong together")
    refused(f"docnmt average {one} {one} --weights 1 -o {tmp_path}/bad.pt", "one weight for each")
    refused(f"docnmt average {one} {one} --weights 1 nan -o {tmp_path}/bad.pt", "finite")
    assert not (tmp_path / "bad.pt").exists()


def test_interpolation_with_the_parent_follows_a_change_of_vocabulary(fconv_run, small_corpus, tmp_path):
    parent, data = fconv_run / "checkpoint_last.pt", prepare(small_corpus, tmp_path / "data", f"{BPE} 200")
    start = effective_weights(train(data, tmp_path / "start", FCONV, f"--init-from {parent} {UNCHANGED}"))
    child = train(data, tmp_path / "child", FCONV, f"--init-from {parent} --max-update 9")
    run(f"docnmt average {parent} {child} -o {tmp_path}/mean.pt")
    end, mean = effective_weights(child), effective_weights(tmp_path / "mean.pt")
    real = [not token.startswith("madeupword") for token in Checkpoint(child).languages.target.dictionary.symbols]
    for name in start:
        rows = real if "embed_tokens" in name or "fc3" in name else ...
        torch.testing.assert_close(mean[name][rows], ((start[name] + end[name]) / 2)[rows])


def test_select_chooses_on_the_dev_set_alone(fconv_run, bpe_data, small_corpus, tmp_path):
    save_dir = shutil.copytree(fconv_run, tmp_path / "run")
    data = shutil.copytree(bpe_data, tmp_path / "data", ignore=shutil.ignore_patterns("test*"))
    result = run(f"docnmt select {save_dir} --data {data} --last 3 --beam 2 --max-len 30 --highest-bleu --json").json
    assert result["bleu"] == max(trial["bleu"] for trial in result["tried"]) >= result["best_single_bleu"] > 0
    assert result["best_single"] == min(result["losses"], key=result["losses"].get) and len(result["losses"]) == 6
    last = [str(save_dir / f"checkpoint{epoch}.pt") for epoch in (4, 5, 6)]
    assert {trial["averaged"] for trial in result["tried"] if trial["checkpoints"] == last} == {False, True}
    output = write_lines(tmp_path / "out", generate(data, result["path"], "--gen-subset valid --beam 2 --max-len-b 30"))
    assert (
        run(f"docnmt score {output} --ref {small_corpus}/valid.fr --json").json["systems"][0]["bleu"] == result["bleu"]
    )
    refused(f"docnmt select {save_dir} --data {bpe_data} --subset test", "test set")
    refused(f"docnmt select {tmp_path} --data {data}", "no checkpoint")


def test_replay_draws_its_share_afresh_each_epoch_and_resumes_exactly(small_data, data, bpe_data, tmp_path):
    def print_ids():
        from fairseq_docnmt.data.batches import BatchFormat

        collate = BatchFormat.collate
        BatchFormat.collate = lambda self, examples: (
            print("ids", *(e.index for e in examples)) or collate(self, examples)
        )

    flags = f"--replay {data} --replay-share 0.02 --max-epoch"
    log = run(train_command(small_data, tmp_path / "a", flags=f"{flags} 2"), before=print_ids).out
    own, earlier = (
        run(f"docnmt inspect {folder} --json").json["splits"]["train"]["sentences"] for folder in (small_data, data)
    )
    epochs = [text.split("begin validation")[0] for text in log.split("begin training epoch")[1:]]
    seen = [
        {int(n) for line in text.split("\n") if line.startswith("ids") for n in line.split()[1:]} for text in epochs
    ]
    assert all(ids >= set(range(own)) and len(ids) == own + round(0.02 * earlier) for ids in seen)
    assert len(seen[0] & seen[1]) < own + 10
    train(small_data, tmp_path / "b", flags=f"{flags} 1")
    assert_same_weights(tmp_path / "a/checkpoint_last.pt", train(small_data, tmp_path / "b", flags=f"{flags} 2"))
    refused(train_command(small_data, tmp_path / "c", flags=f"--replay {bpe_data}"), "--like")
    refused(train_command(small_data, tmp_path / "c", flags=f"--replay {data} --replay-share 20"), "from 0 to 1")


@pytest.mark.parametrize("command", ["average", "select"])
def test_a_search_over_models_holds_one_at_a_time(command, small_data, sentence_model, tmp_path, monkeypatch):
    child = train(small_data, tmp_path, flags=f"--init-from {sentence_model} --max-tokens 9000 --max-update 2")
    earlier, still_alive, load = [], [], Ensemble.load

    def counting_load(*args, **settings):
        still_alive.append(sum(weight() is not None for weight in earlier))
        ensemble = load(*args, **settings)
        earlier.extend(weakref.ref(next(model.parameters())) for model in ensemble.models)
        return ensemble

    monkeypatch.setattr(Ensemble, "load", counting_load)
    gc.disable()  # CUDA's allocator does not run it.
    try:
        if command == "average":
            tune_average(child, sentence_model, tmp_path / "mix.pt", tune=small_data, options=DecodingOptions(beam=1))
        else:
            select(tmp_path, small_data, options=DecodingOptions(beam=1))
    finally:
        gc.enable()
    assert len(still_alive) >= 5 and not any(still_alive)
