import json
import random
import shutil
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from fairseq.checkpoint_utils import load_model_ensemble_and_task
from fairseq.tasks import setup_task

from fairseq_docnmt import Translator, UserError, context_usage, contrast, score
from fairseq_docnmt.corpus.generated import write_documents
from fairseq_docnmt.corpus.suites import Item, read_suite
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.translation import stream
from support.harness import (
    SHARED,
    assert_same_weights,
    built_once,
    documents_of,
    generate,
    in_a_fork,
    lines_of,
    needs_shared,
    prepare,
    refused,
    run,
    train,
    validations,
    write_lines,
)
from support.samples import NUMBERS, SYNONYMS, synonym_document


@pytest.fixture(scope="module")
def task(store):
    def build_task(folder):
        rng = random.Random(0)
        for split, size in (("train", 900), ("valid", 40), ("test", 100)):
            write_documents(folder / split, [synonym_document(rng) for _ in range(size)])
        data = prepare(folder, folder / "data", "--subword none")
        parent = train(data, folder / "sentence", flags="--max-update 150 --max-tokens 300 --no-epoch-checkpoints")
        for name, flags in (
            ("source", "--concat-source 1 --max-update 100"),
            ("target", "--concat-source 1 --concat-target 1 --max-update 350"),
        ):
            train(data, folder / name, flags=f"--init-from {parent} {flags} --lr 3e-3 --no-epoch-checkpoints")

    return built_once(store / "synonyms", build_task)


def model(task, name):
    return task / name / "checkpoint_last.pt"


@pytest.mark.parametrize(("name", "least", "most"), [("target", 0.95, 1), ("source", 0.35, 0.65)])
def test_only_target_context_repeats_a_forced_synonym(task, name, least, most):
    translator, rng = Translator.load(model(task, name)), random.Random(1)
    source, target = translator.ensemble.languages.sides
    documents = [synonym_document(rng)[:2] for _ in range(200)]
    examples = [
        Example(source.encode([second])[0], None, source.encode([first]), None, target.encode([forced]))
        for (first, forced), (second, _) in documents
    ]
    outputs = [target.decode(found[0]["tokens"].tolist()) for found in translator.search.decode(examples)]
    assert (
        least
        <= np.mean([output.split()[-1:] == d[0][1].split()[-1:] for output, d in zip(outputs, documents, strict=True)])
        <= most
    )


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("workers", [0, 1])
def test_fairseqs_python_api_reads_its_own_output_in_batches_of_any_order(task, workers):
    expected = sum(Translator.load(model(task, "target"), prune=0).translate(documents_of(task / "test")), [])
    assert expected != generate(task / "data", model(task, "target"), "--reference-context")

    def check():
        models, config, loaded = load_model_ensemble_and_task([str(model(task, "target"))])
        loaded.load_dataset("test")
        generator, found = loaded.build_generator(models, config.generation), {}
        batches = loaded.get_batch_iterator(loaded.dataset("test"), max_sentences=32, num_workers=workers)
        for sample in batches.next_epoch_itr(shuffle=True):
            for index, best in zip(
                sample["id"].tolist(), loaded.inference_step(generator, models, sample), strict=True
            ):
                found[index] = loaded.languages.target.decode(best[0]["tokens"].tolist())
        assert [found[index] for index in range(len(found))] == expected

    in_a_fork(check)


def test_a_task_gives_the_same_loss_however_it_was_set_up(task):
    def loss_of(loaded, models, config):
        loaded.load_dataset("valid")
        dataset = loaded.dataset("valid")
        sample = dataset.collater([dataset[index] for index in range(20)])
        return loaded.valid_step(sample, models[0], loaded.build_criterion(config.criterion))[0].item()

    path = [str(model(task, "target"))]
    models, config, own = load_model_ensemble_and_task(path)
    apart = setup_task(config.task)
    assert loss_of(apart, *load_model_ensemble_and_task(path, task=apart)[:2]) == pytest.approx(
        loss_of(own, models, config), rel=1e-6
    )


@pytest.mark.slow
def test_every_route_reads_its_own_output_and_never_the_reference(task):
    path = f"{model(task, 'target')}:{model(task, 'sentence')}"
    lines, documents = generate(task / "data", path, "--batch-size 16"), documents_of(task / "test")
    translator = Translator.load(path, prune=0)
    assert sum(translator.translate(documents), []) == lines
    with mock.patch.object(stream, "CHUNK_LINES", 25):
        assert sum(translator.translate(documents), []) == lines
    assert (
        run(f"docnmt translate {path} -i {task}/test.en --docids {task}/test.docids --stock-generator").out.split("\n")[
            :-1
        ]
        == lines
    )

    references = lines_of(task / "test.fr")
    later = [
        i
        for i, ids in enumerate(
            zip(*[["", *lines_of(task / "test.docids")], lines_of(task / "test.docids")], strict=False)
        )
        if ids[0] == ids[1]
    ]
    oracle = generate(task / "data", path, "--reference-context")
    assert (
        np.mean([oracle[i] == references[i] for i in later])
        > 0.9
        > 0.7
        > np.mean([lines[i] == references[i] for i in later])
    )


@pytest.mark.slow
def test_context_dropout_hides_context_and_resumes_exactly(small_data, tmp_path):
    flags = "--concat-target 2 --context-dropout 0.5 --max-tokens 900 --eval-bleu --eval-bleu-args '{\"max_len_b\": 3}' --max-update"
    train(small_data, tmp_path / "b", flags=f"{flags} 6")
    assert_same_weights(*(train(small_data, tmp_path / name, flags=f"{flags} 9") for name in "ab"))
    assert (
        torch.load(tmp_path / "a/checkpoint_last.pt")["extra_state"]["val_loss"]
        == validations(tmp_path / "a")[-1]["target_loss"]
    )
    never = train(small_data, tmp_path / "c", flags="--concat-target 1 --context-dropout 1 --max-update 2")
    meters = {name: state for _, name, _, state in torch.load(never)["extra_state"]["metrics"]["train"]}
    assert meters["context_loss"]["sum"] == 0 < validations(tmp_path / "c")[-1]["context_loss"]


def test_cxmi_finds_which_context_matters_and_for_which_words(task):
    usage = run(f"docnmt context {model(task, 'target')} --data {task}/data --json").json
    sentences = len(lines_of(task / "valid.en"))
    ideal = np.log(2) * (sentences - 40) / usage["tokens"]  # One bit for each sentence that is not a first one.
    assert usage["cxmi"] == pytest.approx(ideal, rel=0.3)
    assert usage["cxmi_target"] > usage["cxmi_source"] and usage["cxmi_control"] < 0
    assert {word["word"] for word in usage["words"][:2]} == set(SYNONYMS)
    assert usage["sentences"][0]["reference"] == lines_of(task / "valid.fr")[usage["sentences"][0]["line"] - 1]
    blind = context_usage(model(task, "sentence"), task / "data")
    assert blind.cxmi == blind.cxmi_source == blind.cxmi_target == blind.cxmi_control == 0
    assert "another document" in run(f"docnmt context {model(task, 'source')} --data {task}/data").out


def synonym_items():
    return [
        Item(
            ("two bike", f"{english} bike"),
            tuple((f"deux {right}", f"{french} {word}") for word in (right, wrong)),
            right,
            1,
        )
        for english, french in NUMBERS.items()
        for right, wrong in (SYNONYMS, SYNONYMS[::-1])
    ]


def write_layout(layout, folder, items):
    rows = [(item.source, translation) for item in items for translation in item.translations]
    names = {"text": ("prev.en", "current.en", "prev.fr", "current.fr")}.get(
        layout, ("c1.context.src", "current.src", "c1.context.trg", "current.trg")
    )
    if layout in ("text", "pronouns", "contrapro"):
        for column, name in enumerate(names):
            write_lines(folder / f"s.{name}", [row[column // 2][column % 2] for row in rows])
    entry = {
        "anaphora": lambda i: {"src": i.source, "trg": [{"semi-correct": i.translations[0], "incorrect": i.translations[1], "type": i.category}]},
        "lexical": lambda i: {"type": i.category, "examples": [{"src": i.source, "trg": dict(zip(("correct", "incorrect"), i.translations, strict=True))}]},
        "voita": lambda i: {"src": " _eos ".join(i.source), "dst": [" _eos ".join(t) for t in i.translations[::-1]], "true_ind": 1, "ctx_dist": 1},
        "contrapro": lambda i: {
            "src segment": i.source[1], "ref segment": i.translations[0][1], "errors": [{"contrastive": i.translations[1][1]}],
            "src pronoun": "It", "ref pronoun": i.category, "ante distance": 1,
        },
        "own": lambda i: {
            "source_context": i.source[:1], "source": i.source[1], "target_context": i.translations[0][:1],
            "correct": i.translations[0][1], "contrastive": [i.translations[1][1]], "category": i.category, "distance": 1,
        },
    }.get(layout)  # fmt: skip
    if layout == "own":
        return write_lines(folder / "s.jsonl", map(json.dumps, map(entry, items)))
    content = entry and list(map(entry, items))
    return (
        write_lines(
            folder / "s.json", [json.dumps(dict(enumerate(content)) if layout in ("anaphora", "lexical") else content)]
        )
        if entry
        else folder / "s"
    )


@pytest.mark.parametrize("layout", ["anaphora", "lexical", "voita", "contrapro", "own", "text", "pronouns"])
def test_each_layout_gives_the_same_examples(layout, tmp_path):
    path = write_layout(layout, tmp_path, synonym_items())
    context = (tmp_path / "s.c1.context.src", tmp_path / "s.c1.context.trg") if layout == "contrapro" else None
    for suite in (path, tmp_path):
        assert [(i.source, i.translations) for i in read_suite(suite, "en", context)] == [
            (i.source, i.translations) for i in synonym_items()
        ]


def test_contrast_separates_the_models_and_counts_ties_as_wrong(task, tmp_path):
    suite = write_layout("own", tmp_path, synonym_items())
    command = f"docnmt contrast {model(task, 'target')} {model(task, 'sentence')} --suite {suite}"
    result = run(f"{command} --json").json
    assert (result["accuracy"], result["against"]["accuracy"], result["p_value"]) == pytest.approx((100, 50, 2 / 2**5))
    assert set(result["by_category"]) == set(SYNONYMS) and result["by_distance"]["1"]["total"] == 10
    assert "McNemar" in run(command).out
    tied = [replace(item, translations=(("deux vélo", "unheard"), ("deux vélo", "unseen"))) for item in synonym_items()]
    assert contrast(model(task, "target"), write_layout("own", tmp_path, tied)).accuracy == 0
    refused(f"docnmt contrast {model(task, 'target')} --suite {write_layout('contrapro', tmp_path, tied)}", "--context")
    with pytest.raises(UserError, match="line 1.*lacks 'correct'"):
        read_suite(write_lines(suite, ['{"source": "a", "contrastive": ["b"]}']), "en")


@needs_shared
def test_the_real_suites_are_read_and_a_sentence_model_cannot_beat_chance(sentence_model, tmp_path):
    suites = SHARED / "data/contrastive"
    result = contrast(sentence_model, suites / "discourse-mt").by_suite
    assert result["lexical-choice"].accuracy <= 50 and result["anaphora"].accuracy <= 50.5
    for path in (suites / "discourse-mt").glob("*.??"):
        shutil.copy(path, tmp_path)
    sizes = {
        suites / "discourse-mt": 400,
        tmp_path: 400,
        suites / "pronouns-enfr": 100,
        suites / "consistency-enru": 52,
    }
    assert {path: len(read_suite(path, "en")) for path in sizes} == sizes


def test_term_consistency_counts_pairs_of_occurrences(task):
    source, reference = lines_of(task / "test.en"), lines_of(task / "test.fr")
    ids, rng = lines_of(task / "test.docids"), random.Random(0)
    words = [rng.choice(SYNONYMS) for _ in source]
    careless = [f"{line.rpartition(' ')[0]} {word}" for line, word in zip(reference, words, strict=True)]
    pairs = [words[i] == words[j] for j in range(len(ids)) for i in range(j) if ids[i] == ids[j]]
    starts = [index for index, name in enumerate(ids) if name not in ids[:index]]
    scores = score({"careless": careless}, [reference], source=source, document_starts=starts, terms=["bike"])
    assert (scores.systems[0].consistency, scores.reference_consistency) == (pytest.approx(100 * np.mean(pairs)), 100)
    command = f"docnmt score {task}/test.fr --ref {task}/test.fr --source {task}/test.en"
    assert run(f"{command} --docids {task}/test.docids --json").json["reference_consistency"] > 95
    refused(command, "--docids")
