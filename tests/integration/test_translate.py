import shutil

import pytest
import sacrebleu

from fairseq_docnmt import Translator, UserError
from support.harness import (
    PLUGIN,
    documents_of,
    generate,
    generate_command,
    lines_of,
    prepare,
    refused,
    run,
    train,
    write_lines,
)


def test_the_model_learns_and_every_route_gives_the_same_text(corpus, data, sentence_model, joint_model):
    for path in (sentence_model, f"{sentence_model}:{joint_model}"):
        lines = generate(data, path)
        assert sacrebleu.corpus_bleu(lines, [lines_of(corpus / "test.fr")]).score > 90
        assert run(f"docnmt translate {str(path).replace(':', ' ')} -i {corpus}/test.en").out.split("\n")[:-1] == lines
        assert sum(Translator.load(path).translate(documents_of(corpus / "test")), []) == lines


def test_order_and_blank_lines_are_kept(corpus, sentence_model, tmp_path):
    first, second = documents_of(corpus / "test")[:2]
    expected = Translator.load(sentence_model).translate([first, [], second])
    assert expected[1] == []
    run(f"docnmt translate {sentence_model} -o {tmp_path}/out", stdin="\n".join(["", *first, " ", "", *second]))
    assert lines_of(tmp_path / "out") == ["", *expected[0], "", "", *expected[2]]
    assert run(f"docnmt translate {sentence_model}", stdin="").out == ""


def test_a_checkpoint_stands_alone(small_corpus, data, sentence_model, tmp_path):
    folder = prepare(small_corpus, tmp_path / "data", f"--like {data}")
    model = train(folder, tmp_path / "run", flags=f"--init-from {sentence_model} --lr 1e-9 --max-update 1")
    shutil.rmtree(folder)
    source, reference = "The baker buys a green lamp today.", "Le boulanger achète une lampe verte aujourd'hui."
    assert run(f"docnmt translate {model}", stdin=source).out == f"{reference}\n"
    interactive = f"fairseq-interactive {folder} {PLUGIN} --task document_translation --path {model}"
    assert f"\t{reference}\n" in run(interactive, stdin=source).out


def test_mismatched_dictionaries_and_directions_are_refused(small_corpus, data, sentence_model, tmp_path):
    other_data = prepare(small_corpus, tmp_path / "data")
    other = train(other_data, tmp_path / "run", flags="--max-update 1")
    refused(generate_command(data, f"{sentence_model}:{other}"), other, "different en dictionaries")
    refused(f"docnmt translate {sentence_model} {other}", other, "different en dictionaries")
    refused(generate_command(other_data, sentence_model), "--like")
    refused(generate_command(data, sentence_model, "-s fr -t en"), "en-fr", "fr-en")


def test_a_stock_checkpoint_borrows_a_folders_pipeline(small_data, small_corpus, tmp_path):
    stock = train(small_data, tmp_path, flags="--max-update 20", task="translation")
    refused(f"docnmt translate {stock}", "--data")
    translated = run(f"docnmt translate {stock} --data {small_data} -i {small_corpus}/test.en --max-len 9 --bare").out
    assert translated.split("\n")[:-1] == generate(small_data, stock, "--max-len-b 9")


def test_mistakes_are_named(sentence_model, corpus, data, tmp_path):
    refused(f"docnmt translate {tmp_path}/none.pt", "none.pt", "does not exist")
    refused(generate_command(data, tmp_path / "none.pt"), "none.pt", "does not exist")
    refused(generate_command(data, sentence_model, "--gen-subset other"), "other", "train, valid, test")
    refused(f"docnmt translate {sentence_model} -i {tmp_path}/none.en -o {tmp_path}/out", "none.en")
    ids = write_lines(tmp_path / "ids", ["a"])
    refused(f"docnmt translate {sentence_model} -i {corpus}/test.en --docids {ids} -o {tmp_path}/out", "one id")
    assert not (tmp_path / "out").exists()
    with pytest.raises(UserError, match="list of sentences"):
        Translator.load(sentence_model).translate(["A sentence."])
