import json
import random
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from fairseq_docnmt import PrepareOptions, UserError, prepare as prepare_folder
from fairseq_docnmt.data.batches import BatchFormat
from fairseq_docnmt.data.dataset import DocumentDataset
from fairseq_docnmt.data.folder import DataFolder
from support.harness import decoded, lines_of, prepare, refused, run, write_lines


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize(
    "flags", ["--vocab-size 400", "--subword subword-nmt --vocab-size 50 --moses --truecase", "--subword none"]
)
@pytest.mark.parametrize("joined", ["", "--joined-dictionary"])
def test_the_folder_holds_the_text(corpus, tmp_path, flags, joined):
    folder = prepare(corpus, tmp_path / "data", f"{flags} {joined} --workers 2")
    for split in ("train", "test"):
        assert decoded(folder, split) == [lines_of(corpus / f"{split}.{language}") for language in ("en", "fr")]
    assert ((folder / "dict.en.txt").read_bytes() == (folder / "dict.fr.txt").read_bytes()) == bool(joined)
    train = run(f"docnmt inspect {folder} --json").json["splits"]["train"]
    assert (train["sentences"], train["documents"]) == (len(lines_of(corpus / "train.en")), 800)


@given(
    st.lists(
        st.lists(st.sampled_from(["kept"] * 3 + ["blank", "long"]), min_size=1, max_size=5), min_size=2, max_size=5
    ),
    st.booleans(),
)
def test_neighbours_were_adjacent_in_one_document(documents, with_ids):
    rows, adjacent = [], set()
    for d, document in enumerate([*documents, ["kept"]]):
        for s, kind in enumerate(document):
            rows.append((f"{d}:{s}", {"kept": "x", "blank": "", "long": "x x x x"}[kind], f"id{d % 2}"))
            if s and kind == document[s - 1] == "kept":
                adjacent.add((f"{d}:{s - 1}", f"{d}:{s}"))
        rows += [] if with_ids else [("", "", "")]
    with tempfile.TemporaryDirectory() as scratch:
        for column, ending in enumerate(["en", "fr", "docids"][: 2 + with_ids]):
            write_lines(f"{scratch}/t.{ending}", [row[column] for row in rows])
        options = {"trainpref": [f"{scratch}/t"], "destdir": f"{scratch}/d", "subword": "none", "max_words": 3}
        prepare_folder(PrepareOptions(source_lang="en", target_lang="fr", workers=1, **options))
        folder = DataFolder(f"{scratch}/d")
        text = folder.languages().source.decode
        dataset = DocumentDataset(
            folder.load_split("train", folder.languages()), BatchFormat(), is_training=True, depth=3
        )
        examples = [dataset[index] for index in range(len(dataset))]
    assert {(text(e.source), text(e.source_after)) for e in examples if e.source_after is not None} == adjacent
    chains = [[text(ids) for ids in [*example.source_before, example.source]] for example in examples]
    assert {pair for chain in chains for pair in zip(chain, chain[1:], strict=False)} == adjacent


def test_like_a_folder_a_checkpoint_and_its_files_give_the_same_ids(corpus, tmp_path, data, sentence_model):
    for number, like in enumerate([data, sentence_model]):
        folder = prepare(corpus, tmp_path / str(number), f"--like {like}", splits=["test"])
        assert (folder / "test.en-fr.fr.bin").read_bytes() == (data / "test.en-fr.fr.bin").read_bytes()
    given_files = f"--spm-model {data}/spm.en.model --srcdict {data}/dict.en.txt"
    folder = prepare(corpus, tmp_path / "files", given_files)
    assert (folder / "train.en-fr.en.bin").read_bytes() == (data / "train.en-fr.en.bin").read_bytes()


def test_binary_files_equal_those_of_fairseq_preprocess(small_corpus, tmp_path):
    ours = prepare(small_corpus, tmp_path / "ours", "--subword none", splits=["train", "test"])
    prefixes = f"--trainpref {small_corpus}/train --testpref {small_corpus}/test"
    run(f"fairseq-preprocess -s en -t fr {prefixes} --destdir {tmp_path}/stock")
    written = [path for path in (tmp_path / "stock").iterdir() if path.suffix != ".log"]
    assert len(written) == 10
    assert all(path.read_bytes() == (ours / path.name).read_bytes() for path in written)


def test_dev_sets_lose_nothing_and_keep_their_references(tmp_path, small_corpus):
    for ending, lines in {"en": ["a", "b " * 300, "c"], "fr": ["x", "y", ""], "fr.1": ["u", "v", "w"]}.items():
        write_lines(tmp_path / f"dev.{ending}", lines)
    flags = f"--validpref first={tmp_path}/dev second={small_corpus}/valid"
    folder = prepare(small_corpus, tmp_path / "data", flags, splits=["train"])
    assert decoded(folder, "valid") == decoded(folder, "first") == [["a", ("b " * 300).strip(), "c"], ["x", "y", ""]]
    assert lines_of(folder / "raw/first.fr.1") == ["u", "v", "w"]
    assert lines_of(folder / "raw/second.docids") == lines_of(small_corpus / "valid.docids")


def test_a_prefix_without_boundaries_gives_no_training_neighbours(tmp_path, small_corpus):
    for language in ("en", "fr"):
        write_lines(tmp_path / f"flat.{language}", ["one", "two", "three", ""])
    folder = DataFolder(prepare(small_corpus, tmp_path / "data", f"--trainpref {tmp_path}/flat", splits=["train"]))
    before, after = folder.load_split("train", folder.languages()).documents.neighbour_counts(trust_unmarked=False)
    assert before[:2].tolist() == [0, 1]
    assert before[-3:].tolist() == after[-3:].tolist() == [0, 0, 0]


def test_preparing_again_replaces_our_files_and_keeps_the_users(small_corpus, tmp_path):
    folder = prepare(small_corpus, tmp_path / "data")
    write_lines(folder / "notes/mine.txt", ["kept"])
    earlier = (folder / "docnmt.json").read_bytes()
    refused(
        f"docnmt prepare -s en -t fr --trainpref {small_corpus}/train --destdir {folder} --vocab-size 10", "or more"
    )
    assert (folder / "docnmt.json").read_bytes() == earlier
    prepare(small_corpus, folder, "--subword none", splits=["train"])
    assert list(json.loads((folder / "docnmt.json").read_text())["splits"]) == ["train"]
    assert not list(folder.glob("test*")) and lines_of(folder / "notes/mine.txt") == ["kept"]
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--trainpref {corpus}/missing", ["missing.en", "does not exist"]),
        ("--testpref {corpus}/test", ["--trainpref or --like"]),
        ("--trainpref {corpus}/train --srcdict {data}/dict.en.txt", ["--spm-model"]),
        ("--trainpref {corpus}/train --like {data} --moses", ["--moses", "--like"]),
        ("--trainpref {corpus}/train --spm-model {corpus}/train.en", ["train.en", "not a sentencepiece model"]),
        ("--trainpref {corpus}/train --bpe-codes {corpus}/train.en", ["train.en", "not subword-nmt codes"]),
        ("--trainpref {corpus}/train --bpe-codes {corpus}/none", ["none", "No such file"]),
        ("--trainpref {corpus}/train --subword none --srcdict {corpus}/train.en", ["not a fairseq dictionary"]),
        ("--trainpref {corpus}/train --max-words 1", ["--max-words"]),
        ("--trainpref {corpus}/train --testpref train={corpus}/test", ["cannot be called"]),
        ("--trainpref {corpus}/train --destdir {corpus}", ["new or empty --destdir"]),
    ],
)
def test_mistakes_are_named(small_corpus, data, tmp_path, flags, words):
    refused(
        f"docnmt prepare -s en -t fr --destdir {tmp_path}/d " + flags.format(corpus=small_corpus, data=data), *words
    )
    assert not list(tmp_path.iterdir())


def test_unequal_files_are_refused_wherever_the_surplus_is(tmp_path):
    rng = random.Random(0)
    for _ in range(10):
        sizes = rng.sample(range(1, 9), 2)
        for language, size in zip(("en", "fr"), sizes, strict=True):
            write_lines(tmp_path / f"t.{language}", ["word"] * size)
        options = PrepareOptions(
            source_lang="en", target_lang="fr", trainpref=[tmp_path / "t"], destdir=Path(tmp_path, "d")
        )
        with pytest.raises(UserError, match=f"t.en has {sizes[0]} lines but .*t.fr has {sizes[1]}"):
            prepare_folder(options)
