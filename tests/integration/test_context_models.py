from unittest import mock

import numpy as np
import pytest
import torch

from fairseq_docnmt import Translator
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.corpus.generated import pronoun_accuracy
from fairseq_docnmt.translation import stream
from support.harness import (
    PLUGIN,
    documents_of,
    generate,
    lines_of,
    prepare,
    refused,
    run,
    train,
    train_command,
    weights,
    write_lines,
)

READERS = {
    "attention": ("context_attention_transformer_tiny", "--freeze-inherited"),
    "explicit": ("explicit_context_transformer_tiny", "--lr 3e-3"),
    "concat": ("sentence_transformer_tiny", "--concat-source 1 --lr 3e-3"),
}


@pytest.fixture(scope="module")
def reader(trained, sentence_model):
    return lambda name: trained(
        name, READERS[name][0], f"--init-from {sentence_model} {READERS[name][1]} --max-update 250"
    )


@pytest.fixture(scope="module")
def mono(store, small_corpus, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mono") / "data"
    return prepare(small_corpus, folder, f"--only-source --like {data}")


def test_a_sentence_model_stays_at_chance(corpus, data, sentence_model):
    assert 30 < pronoun_accuracy(generate(data, sentence_model), lines_of(corpus / "test.fr")) < 70


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("name", READERS)
def test_a_reader_finds_the_word_in_the_previous_sentence_by_every_route(name, reader, corpus, data):
    lines = generate(data, reader(name))
    assert pronoun_accuracy(lines, lines_of(corpus / "test.fr")) >= 95
    with_ids = run(f"docnmt translate {reader(name)} -i {corpus}/test.en --docids {corpus}/test.docids --batch-size 7")
    assert with_ids.out.split("\n")[:-1] == lines
    translator, documents = Translator.load(reader(name)), documents_of(corpus / "test")
    assert [line for document in documents[:5] for line in translator.translate([document])[0]] == lines[
        : len(sum(documents[:5], []))
    ]
    with mock.patch.object(stream, "CHUNK_LINES", 11):
        assert sum(translator.translate(documents), []) == lines


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("name", READERS)
def test_a_neighbour_changes_the_output_and_another_document_does_not(name, reader):
    translator = Translator.load(reader(name))
    lamp, hat, remark = (
        "The baker buys a green lamp today.",
        "The baker buys a green hat today.",
        "It is rare and very useful.",
    )
    within = translator.translate([[lamp, remark], [hat, remark]])
    assert [document[1].split()[0] for document in within] == ["Elle", "Il"]
    across = translator.translate([[lamp], [remark], [hat], [remark]])
    assert across[1] == across[3]


@pytest.mark.slow
def test_readers_and_a_sentence_model_make_one_ensemble(reader, sentence_model, corpus, data):
    path = ":".join(map(str, [*map(reader, READERS), sentence_model]))
    lines = generate(data, path)
    assert pronoun_accuracy(lines, lines_of(corpus / "test.fr")) >= 95
    assert sum(Translator.load(path).translate(documents_of(corpus / "test")), []) == lines
    assert generate(data, path, "--no-repeat-ngram-size 9") == lines  # An option that fairseq's search handles.


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("name", READERS)
def test_a_reader_refuses_to_run_without_context(name, reader, data):
    common = f"{data} {PLUGIN} --path {reader(name)}"
    refused(f"fairseq-interactive {common} --task document_translation", "docnmt translate", stdin="It is rare.\n")
    refused(f"fairseq-generate {common} --task translation_lev", "--task document_translation")


def test_frozen_weights_are_unchanged_also_after_resuming(reader, sentence_model, small_data, tmp_path):
    for updates in (2, 4):
        flags = f"--init-from {sentence_model} --freeze-inherited --max-update {updates}"
        resumed = train(small_data, tmp_path, READERS["attention"][0], flags)
    for child in map(weights, (reader("attention"), resumed)):
        assert all(torch.equal(child[name], value) for name, value in weights(sentence_model).items())


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("sharing", ["", "--share-context-encoder"])
def test_each_child_of_pre_training_equals_its_parent(mono, small_data, sentence_model, tmp_path, sharing):
    path = train(
        mono,
        tmp_path / "parent",
        "skip_thought_transformer_tiny",
        f"{sharing} --max-update 2",
        task="context_prediction",
    )
    parent, embedding = weights(path), "encoder.embed_tokens.weight"
    encoders = [name for name in parent if name.startswith("encoder.")]
    rows = [("context_encoder", "all", encoders), ("explicit_context", "all", encoders)]
    rows += (
        [] if sharing else [("sentence", "embeddings", [embedding]), ("joint_skip_thought", "embeddings", [embedding])]
    )
    for arch, parts, inherited in rows:
        flags = f"--init-from {path} --init-parts {parts} --lr 1e-30 --max-update 1"
        child = weights(train(small_data, tmp_path / arch, f"{arch}_transformer_tiny", flags))
        assert all(torch.allclose(child[name], parent[name], rtol=0, atol=1e-20) for name in inherited)
        others = [name for name in child if name in parent and name not in inherited and name.endswith("fc1.weight")]
        assert not any(torch.equal(child[name], parent[name]) for name in others)
    flags = f"--init-from {path} --init-from {sentence_model} --lr 1e-30 --max-update 1"
    child = weights(train(small_data, tmp_path / "two", "explicit_context_transformer_tiny", flags))
    expected = {**{name: parent[name] for name in encoders if "embed_tokens" not in name}, **weights(sentence_model)}
    assert all(torch.allclose(child[name], value, rtol=0, atol=1e-20) for name, value in expected.items())


def test_the_context_encoder_model_trains_all_its_parts_without_boundaries(small_corpus, data, tmp_path):
    for name in ("train.en", "train.fr", "valid.en", "valid.fr"):
        write_lines(tmp_path / name, lines_of(small_corpus / name))
    folder = prepare(tmp_path, tmp_path / "data", f"--like {data}", splits=["train", "valid"])
    before, after = (
        dict(
            Checkpoint(train(folder, tmp_path / str(n), "context_encoder_transformer_tiny", f"--max-update {n}"))
            .build_model()
            .named_parameters()
        )
        for n in (1, 3)
    )
    assert not [name for name in before if torch.equal(before[name], after[name]) and "k_proj.bias" not in name]
    refused(train_command(folder, tmp_path / "x", flags="--concat-source 1"), "no document boundaries")


def test_monolingual_and_parallel_folders_share_a_pipeline_whichever_is_first(small_corpus, data, mono, tmp_path):
    first = prepare(small_corpus, tmp_path / "mono", "--only-source --vocab-size 400")
    second = prepare(small_corpus, tmp_path / "parallel", f"--like {first} --vocab-size 400")
    for one, other in ((data, mono), (first, second)):
        assert all((one / name).read_bytes() == (other / name).read_bytes() for name in ("dict.en.txt", "spm.en.model"))
    assert np.array_equal(*(np.fromfile(next(f.glob("train.*.en.bin")), np.uint16) for f in (first, second)))


def test_the_wrong_task_is_named(mono, small_data, tmp_path):
    refused(train_command(small_data, tmp_path, "skip_thought_transformer_tiny"), "--task context_prediction")
    refused(train_command(mono, tmp_path, task="context_prediction"), "--task document_translation")
    refused(train_command(mono, tmp_path), "one language")
