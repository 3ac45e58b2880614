"""Documents, protected spans and glossaries through a real model and the commands."""

import json
import re
import zipfile

import pytest
import sacrebleu

from fairseq_docnmt import Translator, translate_file
from support.documents import structure
from support.harness import ROOT, documents_of, lines_of, refused, run, write_lines
from support.markdown import without_anchors, without_page_values
from support.notes import without_notes

SOURCE, REFERENCE = "The baker buys a green lamp today.", "Le boulanger achète une lampe verte aujourd'hui."


@pytest.fixture(scope="module")
def translator(sentence_model):
    return Translator.load(sentence_model, beam=2, max_len=30)


def test_tags_land_on_the_matching_words(translator, tmp_path):
    write_lines(
        tmp_path / "a.md",
        ["# The [baker](u) buys a **green** lamp today.", "", "- The baker buys a *green lamp* today."],
    )
    translate_file(translator, tmp_path / "a.md", tmp_path / "b.md")
    first, _, second = (line.replace("*une ", "une *").replace("[Le ", "Le [") for line in lines_of(tmp_path / "b.md"))
    assert without_anchors(first) == "# Le [boulanger](u) achète une lampe **verte** aujourd'hui."
    assert second == "- Le boulanger achète une *lampe verte* aujourd'hui."


def test_every_format_keeps_its_structure(sentence_model, tmp_path):
    translator = Translator.load(sentence_model, beam=2, max_len=8, context_window=1)
    for path in (ROOT / "tests/inputs/documents").iterdir():
        translate_file(translator, path, tmp_path / path.name)
        translated = (tmp_path / path.name).read_text()
        assert translated != path.read_text()
        texts = [without_notes(translated), path.read_text()]
        after, before = map(without_page_values, texts) if path.suffix == ".md" else texts
        assert structure(after, path.suffix) == structure(before, path.suffix), path


@pytest.mark.parametrize("window", [0, 1])
def test_paragraphs_give_what_their_sentences_give(window, sentence_model, corpus):
    documents = documents_of(corpus / "test")[:4]
    by_sentence = Translator.load(sentence_model, context_window=window).translate(documents)
    paragraphs = Translator.load(sentence_model, context_window=window)
    assert paragraphs.translate([[" ".join(d)] for d in documents]) == [[" ".join(d)] for d in by_sentence]


def test_a_glossary_holds_with_a_window_and_an_ensemble(sentence_model, joint_model, corpus, tmp_path):
    glossary = write_lines(tmp_path / "terms.csv", ["English,French", "lamp,voiture", "baker,fermier"])
    source = write_lines(tmp_path / "a.en", [SOURCE, *lines_of(corpus / "test.en")[:12]])
    command = f"docnmt translate {sentence_model} {joint_model} --context-window 1 -i {source}"
    run(f"{command} -o {tmp_path}/free")
    run(f"{command} --glossary {glossary} -o {tmp_path}/held")
    assert lines_of(tmp_path / "held")[0] == "Le fermier achète une voiture verte aujourd'hui."
    scored = run(
        f"docnmt score {tmp_path}/free {tmp_path}/held --ref {tmp_path}/free --source {source} --glossary {glossary} --json"
    )
    assert [system["glossary"] for system in scored.json["systems"]] == [0, 100]
    refused(f"{command} --glossary {glossary} -o {glossary}", glossary)


@pytest.mark.parametrize("term", ["chapeau", "lanterne", "zorglub"])
def test_a_model_that_cannot_copy_fits_a_term_in_or_keeps_its_sentence(term, sentence_model):
    ((line,),) = Translator.load(sentence_model, glossary={"lamp": term}).review([[SOURCE]])
    assert re.fullmatch(rf"Le boulanger achète une? (lampe|{term}) verte? aujourd'hui\.", line.translation)
    assert [finding.code for finding in line.findings] == ["missing-term"] * (term not in line.translation)


def test_json_has_scores_alternatives_and_warnings(sentence_model, data):
    lines = [SOURCE, "", "2024", "The baker buys 17 lamps at https://example.org/lamp.", SOURCE.upper()]
    result = run(f"docnmt translate {sentence_model} --json --nbest 3", stdin="\n".join(lines))
    first, blank, copied, doubtful, capitals = map(json.loads, result.out.splitlines())
    assert (first["line"], first["source"], first["translation"], first["warnings"]) == (1, SOURCE, REFERENCE, [])
    texts, scores = zip(*((other["translation"], other["score"]) for other in first["alternatives"]), strict=True)
    assert len(set(texts)) == 3 and texts[0] == REFERENCE and list(scores) == sorted(scores, reverse=True)
    assert doubtful["score"] < first["score"] == scores[0] < 0
    assert [line["translation"] for line in (blank, copied, capitals)] == ["", "2024", REFERENCE.upper()]
    assert all(other["translation"].count("https://example.org/lamp") == 1 for other in doubtful["alternatives"])
    assert any("number 17" in warning for warning in doubtful["warnings"]) and "line 4: the number 17" in result.err
    assert doubtful["warnings"] == [finding["message"] for finding in doubtful["findings"]] and first["findings"] == []
    assert [finding["code"] for finding in doubtful["findings"]] == ["lost-number"]
    assert doubtful["translation"] == lines[3]
    bare = run(f"docnmt translate {sentence_model} --bare", stdin="\n".join(lines)).out.splitlines()
    assert bare[0] == REFERENCE and bare[2] != "2024" and "example.org" not in bare[3]
    refused(f"docnmt translate {sentence_model} --nbest 2", "--json")
    refused(f"docnmt translate {sentence_model} --json --nbest 4 --beam 2", "--beam")


def test_signs_and_names_that_the_model_cannot_read_come_through(translator):
    ((line,),) = translator.review([["Łukasz buys ≥ three lamps in the żłobek."]])
    assert line.translation.count("Łukasz") == line.translation.count("≥") == 1
    assert any("cannot read ż (U+017C)" in warning for warning in line.warnings)


def test_plain_reads_lines_and_bad_files_leave_nothing(sentence_model, translator, tmp_path):
    translate_file(translator, write_lines(tmp_path / "a.po", [SOURCE, "", SOURCE]), tmp_path / "lines", plain=True)
    assert lines_of(tmp_path / "lines") == [REFERENCE, "", REFERENCE]
    with zipfile.ZipFile(tmp_path / "letter", "w") as archive:
        archive.writestr("word/document.xml", "<w/>")
    write_lines(tmp_path / "paper.txt", ["%PDF-1.4", SOURCE])
    for name, named in (("a.po", "line 1"), ("letter", "DOCX"), ("paper.txt", "PDF")):
        refused(f"docnmt translate {sentence_model} -i {tmp_path / name} -o {tmp_path}/out", named)
        assert not (tmp_path / "out").exists()


def test_the_confidence_interval_agrees_with_sacrebleu(corpus, tmp_path):
    reference = lines_of(corpus / "test.fr")
    output = [line if number % 3 else " ".join(line.split()[::2]) for number, line in enumerate(reference)]
    command = f"docnmt score {write_lines(tmp_path / 'out', output)} --ref {corpus}/test.fr --confidence"
    low, high = run(f"{command} --json").json["systems"][0]["bleu_interval"]
    theirs = sacrebleu.BLEU().corpus_score(output, [reference], n_bootstrap=1000)
    assert low < theirs.score < high and (high - low) / 2 == pytest.approx(theirs._ci, rel=0.1)
    assert f"{low:.2f} to {high:.2f}" in run(command).out
