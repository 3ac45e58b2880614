"""--context-window through the commands."""

import gc
import json
import os
import random
import runpy
import select
import sys
import weakref
from types import SimpleNamespace

import pytest

from fairseq_docnmt import Translator, UserError, contrast, describe
from fairseq_docnmt.corpus.generated import write_documents
from fairseq_docnmt.corpus.suites import read_suite
from fairseq_docnmt.modules.packed_layers import PackedLayers
from support.harness import (
    ROOT,
    SHARED,
    Process,
    assert_same_weights,
    built_once,
    documents_of,
    generate,
    generate_command,
    lines_of,
    needs_shared,
    prepare,
    refused,
    run,
    train,
    train_command,
    write_lines,
)
from support.samples import SYNONYMS, synonym_document

STORED = ROOT / "tests/stored/version1"


@pytest.fixture(scope="module")
def task(store):
    """Each document keeps to one of two words for "bike", so only earlier output tells which."""

    def build(folder):
        rng = random.Random(0)
        for split, size in (("train", 600), ("valid", 15), ("test", 15)):
            write_documents(folder / split, [synonym_document(rng) for _ in range(size)])
        data, quick = prepare(folder, folder / "data", "--subword none"), "--no-epoch-checkpoints --max-tokens 300"
        parent = train(data, folder / "sentence", flags=f"--max-update 150 {quick}")
        flags = f"--init-from {parent} --context-window 1 --lora-rank 8 --lr 1e-2 --max-update 220 --validate-interval 9 --save-interval 9 {quick}"
        train(data, folder / "window", flags=flags)

    return built_once(store / "windows", build)


@pytest.fixture(scope="module")
def windowed(task):
    return task / "window/checkpoint_last.pt"


def test_a_trained_window_follows_a_correction(windowed, monkeypatch):
    def words_after(translator, word):
        conversation = translator.conversation()
        conversation.translate("two bike")
        conversation.correct(f"deux {word}")
        return {conversation.translate(line).rpartition(" ")[2] for line in ("one bike", "", "five two bike")} - {""}

    # A sentence model follows it by the memory's votes. Without those, only the window can.
    assert [words_after(Translator.load(windowed, context_window=0), word) for word in SYNONYMS] == [
        {word} for word in SYNONYMS
    ]
    monkeypatch.setattr("fairseq_docnmt.memory.memory.Memory.remember", lambda *_: None)
    assert [words_after(Translator.load(windowed), word) for word in SYNONYMS] == [{word} for word in SYNONYMS]
    alone = Translator.load(windowed, context_window=0)
    assert words_after(alone, SYNONYMS[0]) == words_after(alone, SYNONYMS[1])
    with pytest.raises(UserError, match="no translation"):
        alone.conversation().correct("un vélo")


def test_an_untrained_window_loses_no_sentence_and_every_route_agrees(
    small_data, small_corpus, sentence_model, joint_model
):
    documents, paths = documents_of(small_corpus / "test"), f"{sentence_model}:{joint_model}"
    translator = Translator.load(paths, context_window=2, beam=2)
    lines = sum(translator.translate(documents), [])
    for line, own in zip(lines, sum(Translator.load(paths, beam=2).translate(documents), []), strict=True):
        assert abs(len(line.split()) - len(own.split())) <= 2
    flags = "--context-window 2 --beam 2"
    assert generate(small_data, paths, flags) == lines == generate(small_data, paths, f"{flags} --stock-generator")
    typed = "\n\n".join(map("\n".join, documents))
    answers = run(f"docnmt translate {paths} {flags} --interactive", stdin=typed).out
    whole = run(f"docnmt translate {paths} {flags}", stdin=typed)
    assert answers == whole.out and list(filter(None, answers.split("\n"))) == lines
    assert f"{len(lines) - len(documents)} sentences had context" in whole.err


def test_a_conversation_costs_the_same_however_long_it_is(windowed, monkeypatch):
    conversation, sizes, encode = Translator.load(windowed, beam=1).conversation(), [], PackedLayers.encode
    monkeypatch.setattr(
        PackedLayers,
        "encode",
        lambda *args, **kwargs: sizes.append(kwargs["src_tokens"].numel()) or encode(*args, **kwargs),
    )
    costs = []
    for _ in range(30):
        conversation.translate("one two bike")
        costs.append(sum(sizes) - sum(costs))
    assert 0 < costs[0] < costs[1] == costs[-1]


def test_interactive_answers_before_the_next_line_is_sent(windowed):
    (read_in, write_in), (read_out, write_out) = os.pipe(), os.pipe()

    def connect():
        os.dup2(read_in, 0), os.dup2(write_out, 1), os.close(write_in)
        sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)  # noqa: SIM115

    process = Process(f"docnmt translate {windowed} --interactive", before=connect)
    try:
        for line, start in ((b"one bike\n", b"un "), (b"\n", b"\n"), (b"two bike\r\n", b"deux ")):
            os.write(write_in, line)
            assert select.select([read_out], [], [], 60)[0] and os.read(read_out, 100).startswith(start)
    finally:
        os.close(write_in)
    assert process.wait().code == 0
    refused(f"docnmt translate {windowed} --interactive -o out.txt", "Drop -o")


@pytest.mark.slow
def test_a_child_keeps_the_window_and_resumes_exactly_with_word_dropout(task, windowed, tmp_path):
    flags = f"--init-from {windowed} --word-dropout 0.3 --max-valid-steps 1 --max-update"
    unbroken = train(task / "data", tmp_path / "unbroken", flags=f"{flags} 4")
    train(task / "data", tmp_path / "resumed", flags=f"{flags} 2")
    assert_same_weights(unbroken, train(task / "data", tmp_path / "resumed", flags=f"{flags} 4"))
    with pytest.raises(AssertionError):
        assert_same_weights(unbroken, train(task / "data", tmp_path / "whole", flags=f"{flags} 4 --word-dropout 0"))
    assert describe(unbroken)["specification"]["context"]["window"] == 1
    assert "each sentence alone" in run(f"docnmt export {unbroken} --to fairseq -o {tmp_path}/stock").err


def test_a_stock_criterion_trains_a_window_alike(task, tmp_path):
    flags = (
        "--context-window 2 --max-update 2 --adam-eps 1e-3 --warmup-updates 1 --max-valid-steps 1 --label-smoothing 0.1"
    )
    stock = f"{flags} --criterion label_smoothed_cross_entropy --training-path stock"
    assert_same_weights(*(train(task / "data", tmp_path / str(len(f)), flags=f) for f in (flags, stock)), 1e-4)


def test_refusals(task, windowed, tmp_path):
    refused(f"docnmt translate {STORED}/fconv.pt --context-window 1", "fconv_chained", "no Transformer")
    refused(f"docnmt translate {windowed} --context-window -2", "negative")
    refused(generate_command(STORED / "data", STORED / "explicit.pt", "--context-window 1"), "its own context")
    for arch, flags, words in [
        ("joint_skip_thought_transformer_tiny", "--context-window 1", "sentence_transformer"),
        ("sentence_transformer_tiny", "--context-window 1 --concat-source 1", "concatenates"),
        ("sentence_transformer_tiny", "--context-window 1 --word-dropout 1", "--word-dropout"),
        ("sentence_transformer_tiny", "--word-dropout 0.1", "earlier sentences"),
    ]:
        refused(train_command(task / "data", tmp_path, arch, f"{flags} --max-update 1"), words)


def test_context_shows_changed_translations_and_select_uses_the_window(task, windowed):
    usage = run(f"docnmt context {windowed} --data {task}/data --top 1000 --json").json
    assert usage["cxmi"] > 0.05 > usage["cxmi_control"] and usage["cxmi_source"] is None
    lines = [
        sum(Translator.load(windowed, context_window=n).translate(documents_of(task / "valid")), []) for n in (0, 1)
    ]
    expected = {(number, *pair) for number, pair in enumerate(zip(*lines, strict=True), 1) if pair[0] != pair[1]}
    assert {(change["line"], change["alone"], change["in_context"]) for change in usage["changes"]} == expected
    assert usage["changed"] == len(expected) > 0
    command = f"docnmt select {windowed.parent} --data {task}/data --max-size 1 --last 1 --beam 1 --json"
    within, alone = (min(run(f"{command} {flags}").json["losses"].values()) for flags in ("", "--context-window 0"))
    assert alone - within == pytest.approx(usage["cxmi"], abs=1e-4)


def test_contrast_reads_labels_and_scores_one_category(task, windowed, tmp_path):
    sides = {"current.src": ["one bike"] * 8, "c1.context.src": ["two bike"] * 4 + ["five bike"] * 2 + [""] * 2}
    sides["current.trg"] = [f"un {SYNONYMS[index]}" for index in (0, 1, 1, 0, 0, 1, 1, 0)]
    sides["c1.context.trg"] = [line for line in ("deux vélo", "deux bicyclette", "cinq bicyclette", "") for _ in "ab"]
    sides["c2.context.src"] = sides["c2.context.trg"] = [""] * 16
    for ending, lines in sides.items():
        write_lines(tmp_path / f"suite.{ending}", lines)
    labels = ["example\tevidence", "0\tcontext", "1\tcontext", "2\tmisleading", "3\tunknown"]
    write_lines(tmp_path / "labels.tsv", labels)
    found = contrast(windowed, tmp_path).by_category
    assert set(found) == {*SYNONYMS, "context", "misleading", "unknown"}
    assert (found["context"].accuracy, found["misleading"].accuracy) == (100, 0)
    pair = run(
        f"docnmt contrast {windowed} {windowed} --suite {tmp_path} --category context --against-window 0 --json"
    ).json
    assert (pair["total"], pair["correct"], pair["against"]["correct"]) == (2, 2, 1)
    refused(f"docnmt contrast {windowed} --suite {tmp_path} --category contxt", "misleading")
    write_lines(tmp_path / "labels.tsv", labels[:-1])
    refused(f"docnmt contrast {windowed} --suite {tmp_path}", "3 rows for 4 examples")


def test_geneval_takes_the_models_own_translation_as_context(windowed, tmp_path):
    contexts = [" ".join([*words, "bike"]) for words in (["one"], ["two", "two"], ["five", "four"], ["three"])]
    own = [line.rpartition(" ")[2] for (line,) in Translator.load(windowed, beam=4).translate([[c] for c in contexts])]
    other = [SYNONYMS[1 - SYNONYMS.index(word)] for word in own]
    write_lines(tmp_path / "geneval-2to1-dev.en_fr.en", [f"{context} <sep> one bike" for context in contexts])
    for words, accuracy in (((own, other), 100), ((other, own), 0)):
        for kind, column in zip(("original", "flipped"), words, strict=True):
            write_lines(tmp_path / f"geneval-{kind}-dev.en_fr.fr", [f"un {word}" for word in column])
        assert contrast(windowed, tmp_path).accuracy == accuracy
    write_lines(tmp_path / "geneval-flipped-dev.en_fr.fr", ["un vélo"])
    refused(f"docnmt contrast {windowed} --suite {tmp_path}", "has 4 lines")


@needs_shared
def test_the_real_suites_are_read_whole_and_the_recipes_scripts_run(tmp_path):
    suites, scripts, ted = SHARED / "data/contrastive", ROOT / "examples/context_window", SHARED / "data/ted-enfr"
    assert len(read_suite(suites / "mt-geneval-enfr", "en")) == 477 + 1099
    run(f"python3 {scripts}/split_suite.py {suites}/pronouns-enfr-large {tmp_path}")
    evidence = [item.category for item in read_suite(tmp_path, "en")]
    assert (evidence.count("context"), evidence.count("current")) == (2798, 3092)
    run(f"python3 {scripts}/pick_text.py --pronouns-from {ted}/train --each-form 5 -o {tmp_path}/train")
    for language in ("en", "fr"):
        write_lines(tmp_path / f"last.{language}", lines_of(tmp_path / f"train.{language}")[1::2])
    wrong = write_lines(tmp_path / "wrong.fr", ["Ils"] * 20)
    counts = run(
        f"python3 {scripts}/count_pronouns.py {tmp_path}/last.en {tmp_path}/last.fr {tmp_path}/last.fr {wrong}"
    ).out
    assert "20/20 (elle 5/5, elles 5/5, il 5/5, ils 5/5)" in counts and "5/20 (elle 0/5" in counts


def test_the_script_counts_pronouns_in_the_models_own_translations(tmp_path, monkeypatch, capsys):
    """The window is given the earlier source alone, and a pronoun in its translation of that does not count."""
    said = {
        "Lamp. It shines.": "Il a une lampe.|Elle brille.",
        "Bikes. They roll.": "Ils.|Ça roule.",
        "It shines.": "Il brille.",
    }
    said["They roll."] = "Ils et elles roulent."

    def translate(documents):
        return [said[" ".join(document)].split("|") for document in documents]

    monkeypatch.setattr(Translator, "load", lambda *_, **__: SimpleNamespace(translate=translate))
    rows = [("Lamp.", "It shines.", "Elle luit.", "Il luit."), ("Bikes.", "They roll.", "Ils vont.", "Elles vont.")]
    fields = ("source_context", "source", "correct", "contrastive")
    suite = [json.dumps({**dict(zip(fields, row, strict=True)), "category": "context"}) for row in rows]
    monkeypatch.setattr(sys, "argv", ["", "model.pt", str(write_lines(tmp_path / "test.jsonl", suite))])
    runpy.run_path(str(ROOT / "examples/context_window/translate_suite.py"))
    alone, within, _ = capsys.readouterr().out.splitlines()
    assert "0/2 right" in alone and "wrong 1, both 1, neither 0" in alone
    assert "1/2 right (il 0/0, elle 1/1, ils 0/1" in within and "neither 1" in within


def test_an_ensemble_takes_a_window_and_cuda_graphs_together(small_corpus, sentence_model):
    command = f"docnmt translate {sentence_model} {sentence_model} --context-window 1 --beam 2"
    document = "\n".join(documents_of(small_corpus / "test")[0])
    assert run(f"{command} --cuda-graphs", stdin=document).out == run(command, stdin=document).out != ""


@pytest.mark.parametrize("options", [{}, {"context_window": 1}, {"stock_generator": True}, {"cuda_graphs": True}])
def test_a_used_translator_frees_its_models_without_the_garbage_collector(options, sentence_model):
    gc.disable()
    try:
        translator = Translator.load(sentence_model, sentence_model, beam=2, **options)
        translator.translate([["The baker buys a green lamp today.", "It is rare."]])
        weights = [weakref.ref(weight) for model in translator.ensemble.models for weight in model.parameters()]
        del translator
        assert not any(weight() is not None for weight in weights)
    finally:
        gc.enable()
