"""`select` across runs and parents, and the preference of `average --tune` for the simpler model."""

import shutil

import pytest

from fairseq_docnmt import DecodingOptions, select, tune_average
from fairseq_docnmt.evaluation.scores import corpus_bleu
from support.harness import assert_same_weights, built_once, generate, lines_of, prepare, refused, run, train

ARCH = "sentence_transformer"
GREEDY = DecodingOptions(beam=1, max_len=25)
QUICK = "--beam 1 --max-len 25"
RUINOUS = "--lr 0.3 --warmup-updates 1 --max-tokens 9000 --max-update 2"
UNCHANGED = "--lr 1e-30 --max-tokens 9000 --max-update 2"


@pytest.fixture(scope="module")
def other_data(store, small_corpus):
    """The dev set of `small_data`, with another vocabulary and another pipeline."""
    flags = "--moses --truecase --subword subword-nmt --vocab-size 120"
    return built_once(store / "moses-data", lambda folder: prepare(small_corpus, folder, flags))


@pytest.fixture(scope="module")
def ruined(store, other_data, sentence_model):
    flags = f"--init-from {sentence_model} {RUINOUS}"
    return built_once(store / "ruined", lambda folder: train(other_data, folder, ARCH, flags))


@pytest.fixture(scope="module")
def weak_chain(store, data, small_data):
    """A model that has hardly begun, its child that has learnt, and a grandchild that is no different."""

    def build(folder):
        weak = train(small_data, folder / "weak", flags="--max-update 1")
        learnt = train(data, folder / "learnt", ARCH, f"--init-from {weak} --max-update 150 --no-epoch-checkpoints")
        train(small_data, folder / "same", ARCH, f"--init-from {learnt} {UNCHANGED}")

    return built_once(store / "weak-chain", build)


def test_a_better_parent_is_chosen_across_vocabularies(ruined, other_data, sentence_model, data, small_corpus):
    *table, advice, path = run(f"docnmt select {ruined} --data {other_data} {QUICK}").out.splitlines()
    assert path == f"--path {sentence_model}" and f"fairseq-generate needs {data}" in advice
    assert [line.split()[0] for line in table if line.endswith("chosen")] == ["parent"]
    selection = select(ruined, other_data, options=GREEDY)
    output = run(f"docnmt translate {selection.path} -i {small_corpus}/valid.en --bare {QUICK}").out.splitlines()
    assert selection.bleu == corpus_bleu(output, [lines_of(small_corpus / "valid.fr")]) > selection.best_single_bleu
    assert [trial.name for trial in selection.tried if trial.is_within_noise] == ["parent"]
    assert generate(selection.data, selection.path, "--max-len-b 2")
    alone = select(ruined, other_data, options=GREEDY, no_parent=True)
    assert {name for trial in alone.tried for name in trial.runs} == {str(ruined)} and alone.data == str(other_data)


def test_a_loss_is_the_same_from_raw_text_as_from_a_models_own_data(joint_model, small_data, other_data):
    own, foreign = (select(joint_model, folder, options=GREEDY, no_parent=True) for folder in (small_data, other_data))
    assert own.losses == pytest.approx(foreign.losses) and own.bleu == foreign.bleu


def test_a_better_earlier_stage_is_chosen_and_a_worse_one_costs_few_decodes(ruined, other_data, sentence_model):
    selection = select([ruined, sentence_model.parent], other_data, options=GREEDY, max_size=2, last=2)
    assert selection.path.startswith(str(sentence_model.parent)) and not selection.left_out
    assert all(len(trial.checkpoints) == 1 for trial in selection.tried if str(ruined) in trial.runs)


def test_a_real_gain_is_taken_but_no_later_stage_that_adds_nothing(weak_chain, small_data):
    selection = select([weak_chain / "same", weak_chain / "learnt"], small_data, options=GREEDY)
    verdicts = {(trial.runs[0], trial.is_within_noise) for trial in selection.tried if len(trial.checkpoints) == 1}
    assert {(str(weak_chain / "same"), True), (str(weak_chain / "weak/checkpoint_last.pt"), False)} <= verdicts
    assert selection.path.startswith(str(weak_chain / "learnt")) and len(selection.checkpoints) == 1


def test_a_parent_that_moved_or_changed_is_reported_and_can_be_named(sentence_model, small_data, ruined, tmp_path):
    parent = shutil.copy(sentence_model, tmp_path / "parent.pt")
    child = train(small_data, tmp_path / "child", ARCH, f"--init-from {parent} {UNCHANGED}").parent
    assert select(child, small_data, options=GREEDY).path == str(parent)
    moved = parent.rename(tmp_path / "moved.pt")
    result = run(f"docnmt select {child} --data {small_data} {QUICK}")
    assert "parent.pt is not there any more" in result.err and f"--path {child}" in result.out
    shutil.copy(ruined / "checkpoint_last.pt", parent)
    assert "no longer the model" in select(child, small_data, options=GREEDY).left_out[0]
    named = select([child, moved], small_data, options=GREEDY)
    assert (named.path, named.left_out) == (str(moved), [])
    refused(f"docnmt select {child} {tmp_path}/typo --data {small_data}", "typo does not exist")


def test_a_parent_that_fairseq_loaded_is_found_from_another_folder(sentence_model, small_data, tmp_path, monkeypatch):
    shutil.copy(sentence_model, tmp_path / "parent.pt")
    monkeypatch.chdir(tmp_path)
    train(small_data, "runs/child", flags=f"--finetune-from-model parent.pt {UNCHANGED}")
    monkeypatch.chdir(tmp_path / "runs")
    assert select("child", small_data, options=GREEDY).path == str(tmp_path / "parent.pt")


def test_a_stock_parent_takes_part_only_if_a_folder_gives_its_pipeline(small_data, other_data, tmp_path):
    stock = train(small_data, tmp_path / "stock", flags="--max-update 1", task="translation")
    bare = shutil.copytree(small_data, tmp_path / "bare", ignore=shutil.ignore_patterns("docnmt.json"))
    for dictionaries, takes_part in ((small_data, True), (bare, False)):
        child = tmp_path / f"child-{takes_part}"
        train(other_data, child, flags=f"--init-from {stock} --init-dicts {dictionaries} {UNCHANGED}")
        result = run(f"docnmt select {child} --data {other_data} --beam 1 --max-len 3")
        assert (f"Give {small_data} to fairseq-generate" in result.out) == takes_part
        assert ("cannot read text" in result.err) != takes_part


def test_a_stage_of_pretraining_is_left_out(small_corpus, small_data, tmp_path):
    run(
        f"docnmt prepare -s en --only-source --trainpref {small_corpus}/train --like {small_data} --destdir {tmp_path}/mono"
    )
    flags = "--max-update 1 --disable-validation"
    parent = train(
        tmp_path / "mono", tmp_path / "pre", "skip_thought_transformer_tiny", flags, task="context_prediction"
    )
    child = train(small_data, tmp_path / "child", flags=f"--init-from {parent} --max-update 1").parent
    for runs in ([child], [parent.parent, child]):
        selection = select(runs, small_data, options=GREEDY)
        assert selection.path.startswith(str(child)) and "cannot translate" in selection.left_out[0]
    refused(f"docnmt select {parent.parent} --data {small_data}", "cannot translate")


def test_the_tuned_average_keeps_the_parent_unless_the_child_really_gains(weak_chain, small_data, tmp_path):
    weak, learnt, same = (weak_chain / name / "checkpoint_last.pt" for name in ("weak", "learnt", "same"))
    kept = tune_average(same, learnt, tmp_path / "kept.pt", tune=small_data, options=GREEDY)
    assert kept.best.weight == 0 and all(mix.is_within_noise for mix in kept.tried)
    assert_same_weights(tmp_path / "kept.pt", learnt)
    gained = tune_average(learnt, weak, tmp_path / "gained.pt", tune=small_data, options=GREEDY)
    assert gained.best.weight > 0 and gained.best.is_within_noise and not gained.tried[0].is_within_noise
