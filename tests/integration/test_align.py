"""`docnmt align`: what it writes, who reads that, what it refuses, and its encoders."""

import json
import random

import numpy as np
import pytest
import torch

from fairseq_docnmt.alignment import encoder as encoders
from fairseq_docnmt.alignment.encoder import SentenceEncoder
from fairseq_docnmt.alignment.options import SMALL_ENCODER
from fairseq_docnmt.errors import UserError
from support.aligning import aligned, sentence_pairs, stand_in, texts_of, write, write_pair
from support.harness import ROOT, SHARED, Process, lines_of, needs_shared, refused, run
from support.public_models import hub_answers

PAIRS = sentence_pairs(random.Random(1), 30)


def with_stand_in():
    encoders.load_encoder = lambda name: stand_in


def command(source, target, flags):
    return f"docnmt align {source} {target} -s en -t fr {flags}"


@pytest.fixture
def files(tmp_path):
    return write_pair(tmp_path / "a.en", tmp_path / "a.fr", PAIRS)


@pytest.fixture
def folders(tmp_path):
    write_pair(tmp_path / "en/a: b.en.md", tmp_path / "fr/a: b.fr.txt", PAIRS[:10])
    write_pair(tmp_path / "en/part/é & c.txt", tmp_path / "fr/part/é & c.txt", PAIRS[10:])
    return tmp_path / "en", tmp_path / "fr"


@pytest.mark.parametrize("name", ["out", "out.tmx"])
def test_prepare_convert_and_a_memory_read_the_output(name, folders, sentence_model, tmp_path):
    output = tmp_path / "new" / name
    assert "2 documents, 30 pairs" in run(command(*folders, f"-o {output}"), before=with_stand_in).out
    written = output if name.endswith("tmx") else f"{output}.en {output}.fr {output}.docids"
    run(f"docnmt convert {written} -s en -t fr -o {tmp_path}/back")
    assert list(zip(lines_of(tmp_path / "back.en"), lines_of(tmp_path / "back.fr"), strict=True)) == PAIRS
    assert lines_of(tmp_path / "back.docids") == ["a: b.en.md"] * 10 + ["part/é & c.txt"] * 20
    run(f"docnmt prepare -s en -t fr --trainpref {output} --subword none --destdir {tmp_path}/data")
    assert np.load(tmp_path / "data/train.documents.npz")["offsets"].tolist() == [0, 10, 30]
    assert run(f"docnmt translate {sentence_model} --memory {output}", stdin=PAIRS[12][0]).out == f"{PAIRS[12][1]}\n"


def test_json_has_every_line_but_only_good_pairs_are_written(tmp_path):
    copy = "The farmer sells the cheese at the market."
    source = write(tmp_path / "a.txt", [PAIRS[0][0], "", PAIRS[1][0], PAIRS[2][0], copy, PAIRS[3][0], PAIRS[4][0]])
    target = write(tmp_path / "b.txt", [PAIRS[0][1], f"{PAIRS[1][1]} {PAIRS[2][1]}", copy, PAIRS[3][1]])
    result = run(command(source, target, f"--sentences --json -o {tmp_path}/out"), before=with_stand_in)
    objects = list(map(json.loads, result.out.splitlines()))
    assert [(each["source_lines"], each["target_lines"], each["left_out"]) for each in objects] == [
        *[([1], [1], None), ([3, 4], [2], None), ([5], [3], "untranslated")],
        *[([6], [4], None), ([7], [], "no-partner")],
    ]
    assert lines_of(tmp_path / "out.fr") == [each["target"] for each in objects if not each["left_out"]]
    assert "1 untranslated" in result.err and "1 source and 0 target" in result.err
    gold = write(tmp_path / "gold", ["[0]:[0]", "[2, 3]:[1]", "[4]:[2]", "[5, 6]:[3]"])
    score = run(f"python3 {ROOT}/benchmarks/alignment.py score {gold} {write(tmp_path / 'json', result.out)}").out
    assert "precision 0.600, recall 0.750, F1 0.667" in score
    first = json.loads(run(command(source, target, "--json"), before=with_stand_in).out.splitlines()[0])
    assert first == {
        "source": PAIRS[0][0],
        "target": PAIRS[0][1],
        "score": pytest.approx(1, abs=0.1),
        "document": "a.txt",
    }


def test_a_pair_that_could_be_another_is_doubtful(tmp_path):
    source = write(tmp_path / "a.txt", [pair[0] for pair in [*PAIRS[:9], *[PAIRS[9]] * 5, *PAIRS[10:]]])
    result = aligned(source, write(tmp_path / "b.txt", [pair[1] for pair in PAIRS]))
    assert texts_of(result) == PAIRS[:9] + PAIRS[10:]
    assert "1 doubtful" in result.summary()


def test_bad_files_in_a_folder_are_named_and_spoil_no_others(folders, tmp_path):
    source, target = folders
    write(source / "other.txt", [pair[0] for pair in PAIRS[:15]])
    write(target / "other.txt", [pair[1] for pair in PAIRS[15:]])
    for name, content in {
        "damaged.docx": b"PK",
        "scan.pdf": b"%PDF-",
        "latin.txt": b"\xe9t\xe9",
        "empty.md": "",
    }.items():
        write(source / name, content)
        write(target / name, content)
    write(target / "alone.md", "Seul.")
    result = run(command(source, target, f"-o {tmp_path}/out"), before=with_stand_in)
    for name in ("other.txt", "damaged.docx", "scan.pdf", "latin.txt", "empty.md", "alone.md"):
        assert f"{name} is left out" in result.err
    assert lines_of(tmp_path / "out.en") == [pair[0] for pair in PAIRS]


ENGLISH, FRENCH = map(list, zip(*PAIRS, strict=True))
GERMAN = [
    "Der Bäcker verkauft jeden Morgen das frische Brot auf dem Markt.",
    "Wir haben heute leider keine Zeit für euch.",
]


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (ENGLISH[:15], FRENCH[15:], "not translations of each other"),
        (ENGLISH[:15], FRENCH[14:], "not translations of each other"),
        (ENGLISH, FRENCH[::-1], "not translations of each other"),
        (ENGLISH[:1], FRENCH[1:2], "not translations of each other"),
        (ENGLISH, ENGLISH, "the same text"),
        (ENGLISH, ENGLISH[1:], "is not in fr"),
        (FRENCH, ENGLISH, "Swap the two"),
        (ENGLISH, GERMAN, "is not in fr"),
        (ENGLISH, ["", "12"], "no text"),
    ],
)
def test_files_that_are_no_translations_give_no_pairs(source, target, message, tmp_path):
    paths = write(tmp_path / "a.txt", source), write(tmp_path / "b.txt", target)
    earlier = write(tmp_path / "out.tmx", "earlier")
    with pytest.raises(UserError, match=message):
        aligned(*paths, earlier)
    assert earlier.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 3


def test_one_sentence_or_one_shared_chapter_is_enough(tmp_path):
    assert texts_of(aligned(*write_pair(tmp_path / "a.txt", tmp_path / "b.txt", PAIRS[:1]))) == PAIRS[:1]
    pairs = sentence_pairs(random.Random(2), 720)
    source = write(tmp_path / "a.txt", [pair[0] for pair in pairs[:420]])
    assert texts_of(aligned(source, write(tmp_path / "b.txt", [pair[1] for pair in pairs[300:]]))) == pairs[300:420]


def test_mistakes_show_before_the_encoder_is_loaded(files, tmp_path):
    source, target = files
    (tmp_path / "folder").mkdir()
    mistakes = [
        ((source, target, tmp_path / "a"), {}, "also an input"),
        ((source, target, tmp_path / "out.csv"), {}, "cannot be written as .csv"),
        ((source, target, f"{tmp_path}/folder/"), {}, "is a folder"),
        ((source, target, source / "out"), {}, "cannot be written"),
        ((source, tmp_path / "absent"), {}, "does not exist"),
        ((source, tmp_path / "folder"), {}, "two files, or two folders"),
        ((tmp_path, tmp_path / "folder"), {}, "has a partner"),
        ((source, write(tmp_path / "a.tex", "x")), {}, "Convert it"),
        ((source, target), {"target_lang": "EN"}, "both en"),
        ((source, target), {"target_lang": "../fr"}, "no language"),
    ]
    for arguments, keywords, message in mistakes:
        with pytest.raises(UserError, match=message):
            aligned(*arguments, encoder=tmp_path / "folder", **keywords)
    assert lines_of(source) == ENGLISH
    refused(command(source, target, ""), "-o", "--json")


def test_a_bad_encoder_is_not_blamed_on_the_documents(folders, tmp_path):
    result = refused(command(*folders, f"--json --encoder {tmp_path}"), "cannot be the encoder")
    assert "left out" not in result.err


@pytest.fixture
def tiny_encoder(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    monkeypatch.setattr(encoders, "_fastest_dtype", lambda: torch.float32)
    folder, words = tmp_path / "encoder", ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "dog", "cat"]
    torch.manual_seed(1)
    sizes = {"hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes), add_pooling_layer=False)
    model.save_pretrained(folder)
    write(folder / "vocab.txt", words)
    write(folder / "sentence_bert_config.json", '{"max_seq_length": 8}')
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense", "Normalize": "3_Normalize"}
    write(folder / "modules.json", json.dumps([{"type": f"models.{kind}", "path": paths[kind]} for kind in paths]))
    write(folder / "1_Pooling/config.json", '{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}')
    settings = {"in_features": 8, "out_features": 4, "bias": True, "activation_function": "torch.nn.Tanh"}
    write(folder / "2_Dense/config.json", json.dumps(settings))
    dense = torch.nn.ModuleDict({"linear": torch.nn.Linear(8, 4)})
    torch.save(dense.state_dict(), folder / "2_Dense/pytorch_model.bin")
    return folder, model.eval(), dense["linear"]


@pytest.mark.parametrize("pooling", ["cls_token", "mean_tokens"])
def test_an_encoder_folder_is_run_as_its_modules_say(pooling, tiny_encoder):
    folder, model, linear = tiny_encoder
    write(folder / "1_Pooling/config.json", json.dumps({f"pooling_mode_{pooling}": True}))
    short, long, empty = SentenceEncoder(str(folder))(["the dog", "the cat " * 20, "\u200b"])
    states = model(torch.tensor([[2, 5, 6, 3]])).last_hidden_state[0]
    expected = linear(states[0] if pooling == "cls_token" else states.mean(0)).tanh().detach()
    np.testing.assert_allclose(short.sentence, expected / expected.norm(), atol=1e-5)
    assert [len(each.words) for each in (short, long, empty)] == [2, 6, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("1_Pooling/config.json", '{"pooling_mode_max_tokens": true}', "pools by max_tokens"),
        ("modules.json", '[{"type": "models.StaticEmbedding", "path": ""}]', "StaticEmbedding"),
        ("model.safetensors", "cut short", "damaged"),
        ("2_Dense/pytorch_model.bin", "", "damaged"),
        ("vocab.txt", "", "damaged"),
    ],
)
def test_an_encoder_that_would_be_run_wrongly_is_refused(name, content, message, tiny_encoder):
    write(tiny_encoder[0] / name, content)
    with pytest.raises(UserError, match=message):
        SentenceEncoder(str(tiny_encoder[0]))


@pytest.mark.slow
@needs_shared
def test_the_small_encoder_aligns_a_real_article(tmp_path):
    article = SHARED / "data/alignment/dev"
    flags = f"-s de -t fr --sentences --json --encoder {SMALL_ENCODER}"
    result = Process(f"docnmt align {article}.de {article}.fr {flags}").wait()
    if result.code and ("pip install" in result.err or "cannot be reached" in result.err or not hub_answers()):
        pytest.skip("the small encoder cannot be had")
    score = run(f"python3 {ROOT}/benchmarks/alignment.py score {article}.defr {write(tmp_path / 'json', result.out)}")
    assert float(score.out.split()[-1]) > 0.89
