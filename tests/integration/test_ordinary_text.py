"""Each case of inputs/expected.tsv, in prepare, translate and score."""

import gc
import random
import re
import tracemalloc
import unicodedata
from itertools import islice, repeat

import pytest
import sacrebleu
import torch
from hypothesis import given, settings, strategies as st

from fairseq_docnmt import Translator, UserError, score, score_files, translate_file
from fairseq_docnmt.corpus.aligned import Row
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.search.search import Search
from fairseq_docnmt.text.lines import find_file, read_raw_lines
from fairseq_docnmt.translation import stream
from support.harness import ROOT, decoded, lines_of, refused, run, train, write_lines

INPUTS = ROOT / "tests/inputs"
CASES = {row[0]: row for row in (line.split("\t") for line in lines_of(INPUTS / "expected.tsv")[1:])}
ACCEPTED = [name for name, row in CASES.items() if row[1] == "ok"]
AS_CLEAN = [
    "clean_docids",
    "crlf",
    "bom",
    "no_final_newline",
    "nfd_accents",
    "many_blank_lines",
    "whitespace_separators",
    "gzip",
]
SIZES = {"blank_one_side": [2, 2, 3, 3], "long_line": [5, 1, 2, 3], "docid_returns": [5, 4, 3], "clean": [5, 4, 3]}
REFUSALS = {
    "unequal_lines": ["train.en has 12", "train.fr has 11", "one line per pair"],
    "docids_short": ["has 12", "train.docids has 11", "one id"],
    "latin1": ["train.fr, line 3", "not UTF-8", "iconv"],
    "utf16": ["train.en, line 1", "not UTF-8", "iconv"],
    "empty": ["train.en is empty", "at least one sentence pair"],
}


@pytest.fixture(scope="module")
def translator(sentence_model):
    return Translator.load(sentence_model, beam=1, max_len=12)


@pytest.mark.parametrize("subword", ["sentencepiece", "subword-nmt"])
@pytest.mark.parametrize("name", ACCEPTED)
def test_prepare_keeps_every_word_and_boundary(name, subword, tmp_path):
    run(f"docnmt prepare -s en -t fr --trainpref {INPUTS}/{name}/train --subword {subword} --destdir {tmp_path}/d")
    folder = DataFolder(tmp_path / "d")
    summary = folder.manifest["splits"]["train"]
    assert (summary["sentences"], summary["documents"]) == (int(CASES[name][2]), int(CASES[name][3]))
    assert sum(summary["dropped"].values()) == 12 - summary["sentences"] and summary["unknown"] == {"en": 0, "fr": 0}
    assert summary["has_boundaries"] == (name != "no_boundaries")
    sides = [
        read_raw_lines(find_file(INPUTS / ("clean" if name in AS_CLEAN else name) / f"train.{side}"))
        for side in ("en", "fr")
    ]
    pairs = [[" ".join(line.split()) for line in pair] for pair in zip(*sides, strict=True)]
    assert decoded(folder.path) == [
        list(side) for side in zip(*(p for p in pairs if all(p) and len(p[0]) < 999), strict=True)
    ]
    split = folder.load_split("train", folder.languages())
    assert all(2 not in split.source[index][:-1] for index in range(len(split.source)))
    if name in SIZES:
        assert (split.documents.offsets[1:] - split.documents.offsets[:-1]).tolist() == SIZES[name]


@pytest.mark.parametrize("name", [name for name in CASES if name not in ACCEPTED])
def test_prepare_refuses(name, tmp_path):
    refused(f"docnmt prepare -s en -t fr --trainpref {INPUTS}/{name}/train --destdir {tmp_path}/d", *REFUSALS[name])


@pytest.mark.parametrize("name", ACCEPTED)
def test_translate_and_score_take_the_same_files(name, translator, tmp_path):
    source, reference, docids = (find_file(INPUTS / name / f"train.{ending}") for ending in ("en", "fr", "docids"))
    translate_file(translator, source, tmp_path / "out", docids=docids)
    assert [bool(line) for line in lines_of(tmp_path / "out")] == [
        bool(line.strip()) for line in read_raw_lines(source)
    ]
    if name in AS_CLEAN:
        clean = [line for line in lines_of(INPUTS / "clean/train.en") if line]
        assert [line for line in lines_of(tmp_path / "out") if line] == translator.translate([clean])[0]
    composed = write_lines(
        tmp_path / "same", [unicodedata.normalize("NFC", line) for line in read_raw_lines(reference)]
    )
    assert score_files([composed], [reference], docids=docids).systems[0].bleu == pytest.approx(100)


@pytest.mark.parametrize("name", ["latin1", "utf16"])
def test_translate_and_score_refuse_other_encodings(name, sentence_model):
    refused(f"docnmt translate {sentence_model} -i {INPUTS}/{name}/train.fr", "not UTF-8")
    refused(f"docnmt score {INPUTS}/clean/train.fr --ref {INPUTS}/{name}/train.fr", "not UTF-8")


@settings(max_examples=25)
@given(st.lists(st.lists(st.text(st.characters(codec="utf-8"), max_size=12), max_size=4), max_size=3))
def test_lines_out_equal_lines_in(translator, documents):
    translated = translator.translate(documents)
    assert list(map(len, translated)) == list(map(len, documents))
    assert all(len(f"{line} ".splitlines()) == 1 for document in translated for line in document)


def test_a_long_line_is_split_translated_and_joined(corpus, sentence_model):
    lines = [line for line in lines_of(corpus / "train.en") if not line.startswith("It")][:130]
    command, stdin = f"docnmt translate {sentence_model} --beam 1", f"{lines[0]}\n{' '.join(lines)}\n"
    (expected,) = Translator.load(sentence_model, beam=1).translate([lines])
    result = run(f"{command} --bare", stdin=stdin)
    assert run(command, stdin=stdin).out == result.out == f"{expected[0]}\n{' '.join(expected)}\n"
    assert re.search("line 2 has .* 130 pieces", result.err)
    assert (
        "length limit, and may be cut short, in line 1;"
        in run(f"docnmt translate {sentence_model} --max-len 3", stdin=lines[0]).err
    )


def test_running_out_of_memory_halves_the_batch(corpus, sentence_model, monkeypatch):
    lines = [lines_of(corpus / "test.en")[:20]]
    expected, search, sizes = Translator.load(sentence_model, prune=0).translate(lines), Search._search, []

    def with_little_memory(self, examples):
        sizes.append(len(examples))
        if len(examples) > 6:
            raise torch.OutOfMemoryError
        return search(self, examples)

    monkeypatch.setattr(Search, "_search", with_little_memory)
    assert Translator.load(sentence_model, prune=0).translate(lines) == expected
    assert sizes == [20, 10, 5, 5, 5, 5]


@pytest.mark.slow
def test_translation_streams_in_flat_memory(translator, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_LINES", 100)
    rows = repeat(Row(("It is rare.",), False))
    endless = stream.Stream(translator.search, translator.handling, splits=False).review_lines(rows)

    def held_after(lines):
        assert sum(1 for _ in islice(endless, lines)) == lines
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early, late = held_after(2000), held_after(2000)  # Python's own caches fill during the first.
    tracemalloc.stop()
    assert late - early < 2000 * 20, "keeping even the output would take three times as much"


@pytest.mark.slow
def test_unsegmented_chinese_goes_through_the_whole_pipeline(tmp_path):
    rng, words = (
        random.Random(0),
        {"我们": "we", "喜欢": "like", "红色": "red", "汽车": "cars", "今天": "today", "北京": "Beijing"},
    )
    for split, size in (("train", 1500), ("valid", 20), ("test", 20)):
        sentences = [rng.sample(list(words), 4) for _ in range(size)]
        write_lines(tmp_path / f"{split}.zh", ["".join(sentence) + "。" for sentence in sentences])
        write_lines(tmp_path / f"{split}.en", [" ".join(map(words.get, sentence)) + "." for sentence in sentences])
    run(
        f"docnmt prepare -s zh -t en --trainpref {tmp_path}/train --validpref {tmp_path}/valid --keep-held-out --vocab-size 285 --destdir {tmp_path}/d"
    )
    model = train(tmp_path / "d", tmp_path / "run", flags="--max-update 250 --no-epoch-checkpoints")
    run(f"docnmt translate {model} -i {tmp_path}/test.zh -o {tmp_path}/out")
    assert score_files([tmp_path / "out"], [tmp_path / "test.en"]).systems[0].bleu > 80


def test_chinese_and_japanese_get_their_tokeniser_or_a_message():
    hypothesis, reference = ["我们今天喜欢北京的汽车。"], ["我们今天喜欢北京的火车。"]
    assert (
        score({"a": hypothesis}, [reference]).systems[0].bleu
        == sacrebleu.corpus_bleu(hypothesis, [reference], tokenize="zh").score
        > 50
    )
    with pytest.raises(UserError, match="--tokenize"):
        score({"a": hypothesis}, [reference], bleu="mteval-v13a")
    japanese = ["私たちは今日、東京の車が好きです。"]
    try:
        assert "mecab" in score({"a": japanese}, [japanese]).signatures["bleu"]
    except UserError as error:
        assert "--tokenize char" in str(error)
