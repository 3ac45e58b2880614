"""A memory through each command, with a model that has learnt a task."""

import json
import random

import lxml.html
import pytest

from fairseq_docnmt import Translator, UserError
from fairseq_docnmt.corpus.generated import Storyteller
from fairseq_docnmt.memory import memory as memory_module
from fairseq_docnmt.search.votes import SAFE_GATE
from support.harness import (
    PLUGIN,
    ROOT,
    documents_of,
    generate,
    generate_command,
    lines_of,
    refused,
    run,
    train_command,
    write_lines,
)
from support.memories import tmx, unit


@pytest.fixture(scope="module")
def unsure(trained):
    """It has learnt a part of the task."""
    return trained("unsure", "sentence_transformer_tiny", "--max-update 55")


@pytest.fixture(scope="module")
def past(corpus, tmp_path_factory):
    """A memory with none of the test set's sentences."""
    prefix, known = tmp_path_factory.mktemp("memory") / "past", set(lines_of(corpus / "test.en"))
    pairs = [
        pair for seed in range(400) for pair in Storyteller(random.Random(seed)).document() if pair[0] not in known
    ]
    for language, lines in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
        write_lines(f"{prefix}.{language}", lines)
    return prefix


def right(lines, corpus):
    return sum(line == reference for line, reference in zip(lines, lines_of(corpus / "test.fr"), strict=True))


def test_near_matches_improve_a_model_and_every_route_agrees(corpus, data, unsure, past):
    lines = generate(data, unsure, f"--memory {past} --beam 4")
    assert right(lines, corpus) > right(generate(data, unsure), corpus) + 20
    assert run(f"docnmt translate {unsure} --bare --memory {past} -i {corpus}/test.en").out.splitlines() == lines
    translator = Translator.load(unsure, memory=past, bare=True, batch_size=3)
    assert sum(translator.translate(documents_of(corpus / "test")), []) == lines


@pytest.mark.parametrize("flags", ["", "--context-window 1"])
def test_exact_matches_and_votes_work_in_an_ensemble(flags, corpus, data, unsure, sentence_model, past, tmp_path):
    sources = lines_of(corpus / "test.en")
    first = tmx(tmp_path / "first.tmx", unit(sources[1], "Le ☃ du pilote."))
    flags += f" --memory {first} --memory {past} --beam 2"
    lines = generate(data, f"{unsure}:{sentence_model}", flags)
    assert lines[1] == "Le ☃ du pilote." and right(lines, corpus) > len(lines) / 2
    command = f"docnmt translate {unsure} {sentence_model} --bare -i {corpus}/test.en --docids {corpus}/test.docids"
    assert run(f"{command} {flags}").out.splitlines() == lines


def test_fairseq_interactive_takes_a_memory(data, sentence_model, tmp_path):
    memory = tmx(tmp_path / "a.tmx", unit("Snow ☃ falls.", "Il neige ☂."))
    command = f"fairseq-interactive {data} {PLUGIN} --task document_translation --path {sentence_model}"
    out = run(f"{command} --memory {memory}", stdin="Snow ☃ falls.\nThe baker buys a green lamp today.\n").out
    assert "\tIl neige ☂.\n" in out and "\tLe boulanger achète une lampe verte aujourd'hui.\n" in out


def test_a_near_match_lends_no_changed_word(corpus, sentence_model):
    pairs = [Storyteller(random.Random(seed)).statement(("lamp", "lampe", "f")) for seed in range(20)]
    changed = [[text.replace("lampe", "table").replace("lamp", "table") for text in pair] for pair in pairs]
    sources, targets = zip(*changed, strict=True)
    assert Translator.load(sentence_model, memory=pairs).translate([sources]) == [list(targets)]


def test_the_gate_is_fitted_once_for_each_model(unsure, sentence_model, past, monkeypatch):
    gates = Translator.load(unsure, sentence_model, memory=past).memory.gates
    assert gates[0] not in (gates[1], SAFE_GATE)
    monkeypatch.setattr(memory_module, "fitted_gate", lambda *_: pytest.fail("it is fitted again"))
    assert Translator.load(sentence_model, memory=past).memory.gates == gates[1:]
    assert Translator.load(unsure, memory=[("One.", "Un.")]).memory.gates == (SAFE_GATE,)


def test_a_correction_counts_from_the_next_sentence_on(sentence_model):
    translator, source = Translator.load(sentence_model), "The baker buys a green lamp today."
    conversation = translator.conversation()
    assert conversation.translate(source) == "Le boulanger achète une lampe verte aujourd'hui."
    conversation.correct("Le mitron s'offre une lampe verte.")
    assert (
        conversation.translate(source) == translator.translate([[source]])[0][0] == "Le mitron s'offre une lampe verte."
    )
    translator.remember(source, "Autre chose.")
    assert conversation.translate(source) == "Autre chose."
    with pytest.raises(UserError, match="blank"):
        translator.remember(source, " ")


def test_json_and_the_review_page_show_origin_and_match(sentence_model, tmp_path):
    pair = ("The baker buys a green lamp today.", "Le mitron achète une lampe <verte>.")
    memory = write_lines(tmp_path / "a.tsv", ["\t".join(pair)])
    command = f"docnmt translate {sentence_model} --memory {memory} --json --review {tmp_path}/review.html"
    out = run(command, stdin=f"{pair[0]}\nThe baker buys a black lamp today.\n42\n").out
    results = list(map(json.loads, out.splitlines()))
    match = dict(zip(("source", "translation"), pair, strict=True))
    assert [each["origin"] for each in results] == ["memory", "model", "copied"]
    assert [each["match"] for each in results] == [match | {"similarity": 1}, match | {"similarity": 0.857}, None]
    rows = {row[0].text: row.text_content() for row in lxml.html.parse(tmp_path / "review.html").xpath("//tbody/tr")}
    assert "memory" in rows["1"] and all(text in rows["2"] for text in ("model", "86%", *pair))


def test_the_measuring_script_bands_every_line(corpus, unsure, past, tmp_path):
    sources, references = (lines_of(corpus / f"test.{language}")[:20] for language in ("en", "fr"))
    files = write_lines(tmp_path / "a.en", sources), write_lines(tmp_path / "a.fr", references)
    script = f"python3 {ROOT}/examples/memory/measure.py {unsure} {files[0]} {files[1]} --memory {past} --bare"
    *bands, whole = (row.split("\t") for row in run(script).out.splitlines()[3:])
    assert sum(int(row[1]) for row in bands) == int(whole[1]) == 20 and float(whole[4]) > float(whole[3])


def test_refusals(data, sentence_model, tmp_path):
    memory = tmx(tmp_path / "a.tmx", unit("Open", "Ouvrir"))
    before = (tmp_path / "a.tmx").read_text()
    refused(f"docnmt translate {sentence_model} --memory {memory} -o {memory}", memory, stdin="Open\n")
    assert (tmp_path / "a.tmx").read_text() == before
    refused(train_command(data, tmp_path / "run", flags=f"--memory {memory} --max-update 1"), "--memory")
    for flags in ("--score-reference", "--prefix-size 1"):
        refused(generate_command(data, sentence_model, f"--memory {memory} {flags}"), "--memory")
