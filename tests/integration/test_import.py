"""Public models come in, and go out again, with transformers and CTranslate2 as the judges."""

import json
import os
import shutil
import socket
from unittest import mock

import ctranslate2
import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file

from fairseq_docnmt import Translator, UserError, export_model, import_model
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.data.languages import Side
from fairseq_docnmt.exchange import hub
from fairseq_docnmt.exchange.token_map import TokenMap
from fairseq_docnmt.search import reference_scores
from support import public_models
from support.harness import lines_of, prepare, refused, run, slow, train, write_lines
from support.public_models import USAGE, Original, Usage, change_settings, import_from_hub

NEW_CHARACTERS = ("Ÿves has a cœur {of} ǂǁ gold.", "Ÿves a un cœur ǂǁ en or, ñon ?")


def pairs_of(corpus, count=4):
    return list(zip(*(lines_of(corpus / f"test.{side}")[:count] for side in ("en", "fr")), strict=True))


def assert_agree(checkpoint, folder, usage, pairs):
    """Ids, and log-probabilities on the reference path, the packed one and in search."""
    original, translator = Original(folder, usage), Translator.load(checkpoint, beam=1, max_len=10, cpu=True, prune=0)
    (model,), languages = translator.ensemble.models, translator.ensemble.languages
    family = hub.open_family(folder, "the original")
    source_map, target_map = TokenMap.of(family, False), TokenMap.of(family, True)
    examples = [
        Example(*(side.encode([t])[0] for side, t in zip(languages.sides, pair, strict=True))) for pair in pairs
    ]
    batch = model.batch_format.collate([Example(e.source, e.target, index=i) for i, e in enumerate(examples)])
    with torch.no_grad():
        reference = model(**batch["net_input"])[0].log_softmax(2).gather(2, batch["target"][..., None])[..., 0]
    packed, found = translator.ensemble.log_probs(examples), translator.search.decode_all(examples)
    forbidden = [
        row for row, symbol in enumerate(target_map.symbols) if symbol in (*model.spec.framing.never_written, "<pad>")
    ]
    for index, (example, (source, target)) in enumerate(zip(examples, pairs, strict=True)):
        assert source_map.rows_of(model.batch_format.source(example), model.encoder.dictionary) == original.source(
            source
        )
        assert target_map.rows_of(example.target, model.decoder.dictionary) == original.target(target)
        expected, row = original.log_probs(source, target), batch["id"].tolist().index(index)
        torch.testing.assert_close(packed[index], expected, rtol=0, atol=1e-3)
        torch.testing.assert_close(reference[row][batch["target"][row] != 1], expected, rtol=0, atol=1e-3)
        written = target_map.rows_of(found[index][0]["tokens"], model.decoder.dictionary)
        assert written[:10] == original.greedy(source, suppress_tokens=forbidden, min_new_tokens=1)
        scored = translator.ensemble.log_probs([Example(example.source, found[index][0]["tokens"].numpy())])[0]
        torch.testing.assert_close(found[index][0]["positional_scores"], scored, rtol=0, atol=1e-3)


def assert_ctranslate2_agrees(checkpoint, folder, original, lines):
    export_model(checkpoint, "ctranslate2", folder)
    tokens = {row: token for token, row in hub.open_family(original.folder, "").vocabulary(False).items()}
    sources = [[tokens[row] for row in original.source(line)] for line in lines]
    forced = json.loads((folder / "pipeline.json").read_text())["target_prefix"]
    assert forced == list(original.usage.start[1:])
    results = ctranslate2.Translator(str(folder), intra_threads=1).translate_batch(
        sources,
        [forced] * len(lines),
        beam_size=1,
        suppress_sequences=[forced] if forced else None,
        max_decoding_length=10 + len(forced),
        min_decoding_length=1 + len(forced),
    )
    translator = Translator.load(checkpoint, beam=1, max_len=10, cpu=True, bare=True)
    decode = translator.ensemble.languages.output.pipeline.decode
    assert [decode(result.hypotheses[0][len(forced) :]) for result in results] == translator.translate([lines])[0]


@pytest.mark.parametrize("name", [slow(name) if "-" in name else name for name in USAGE])
def test_every_family_agrees_with_transformers_and_returns_to_it(name, public, small_corpus, tmp_path):
    folder, pairs = public(name), pairs_of(small_corpus)
    assert_agree(folder / "imported.pt", folder / "original", USAGE[name], pairs)
    export_model(folder / "imported.pt", "huggingface", tmp_path / "exported")
    original, exported = Original(folder / "original", USAGE[name]), Original(tmp_path / "exported", USAGE[name])
    assert [exported.greedy(line) for line, _ in pairs] == [original.greedy(line) for line, _ in pairs]


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("name", [name if name in ("marian", "nllb", "t5") else slow(name) for name in USAGE])
def test_a_child_with_new_characters_is_exported_whole(name, public, small_corpus, tmp_path):
    pairs = [NEW_CHARACTERS, *pairs_of(small_corpus)]
    for side, lines in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
        write_lines(tmp_path / f"train.{side}", lines)
    data = prepare(tmp_path, tmp_path / "data", f"--like {public(name)}/imported.pt", ["train"])
    assert run(f"docnmt inspect {data} --json").json["splits"]["train"]["unknown"] == {"en": 0, "fr": 0}
    flags = f"--init-from {public(name)}/imported.pt --max-update 2 --warmup-updates 1 --disable-validation"
    child = train(data, tmp_path / "run", "sentence_transformer", flags + " --lora-rank 2" * (name != "marian"))
    state = torch.load(child)
    for key in ("encoder.embed_tokens.row_change", "decoder.embed_tokens.row_change"):
        state["model"].get(key, torch.empty(0)).normal_(0, 0.2)  # New rows start alike, and would tie in search.
    torch.save(state, child)
    export_model(child, "huggingface", tmp_path / "exported")
    assert_agree(child, tmp_path / "exported", USAGE[name], pairs)
    exported = Original(tmp_path / "exported", USAGE[name])
    assert exported.tokenizer.decode(exported.target(NEW_CHARACTERS[1]), skip_special_tokens=True) == NEW_CHARACTERS[1]
    assert_ctranslate2_agrees(child, tmp_path / "served", exported, [line for line, _ in pairs])
    run(f"docnmt import {tmp_path}/exported -s en -t fr -o {tmp_path}/again.pt")
    assert_agree(tmp_path / "again.pt", tmp_path / "exported", USAGE[name], pairs[:1])


def loss_in_int8(checkpoint, pairs):
    """Of known translations, as a multiple of that in float32."""
    translator = Translator.load(checkpoint, cpu=True, int8=True)
    ensemble = translator.ensemble
    examples = list(map(Example, *map(Side.encode, ensemble.languages.sides, zip(*pairs, strict=True))))
    exact = torch.cat(ensemble.log_probs(examples)).sum()
    with mock.patch.object(reference_scores, "Projections", lambda: translator.search.scorers.projections):
        rounded = torch.cat(ensemble.log_probs(examples)).sum()
    assert abs(rounded - exact) > 1e-2, "the scorer did not use int8"
    return (rounded / exact).item()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_weights_agree_with_transformers(name, small_corpus, tmp_path):
    import_from_hub(name, tmp_path / "model.pt")
    folder = hub.fetch_settings(name)
    pairs = [
        ("The patient's fever fell after 48 hours.", "La fièvre du patient a baissé après 48 heures."),
        ("Yes!", "Oui !"),
    ]
    assert_agree(tmp_path / "model.pt", folder, Usage("translate English to French: "), pairs)
    assert loss_in_int8(tmp_path / "model.pt", pairs_of(small_corpus, 12)) < 1.2
    if "flan" in name:
        return
    clauses = [
        f"the {who} walked slowly through the old garden behind the {where}"
        for who in ("doctor", "baker", "king")
        for where in ("church", "school", "river")
    ]
    lines = (
        f"Yesterday {', then '.join(clauses)}, and at last they all went to sleep.\nThe heart and the eggs.\nA {{b}}.\n"
    )
    result = run(f"docnmt translate {tmp_path}/model.pt --beam 1 --bare", stdin=lines)
    assert "dorm" in result.out.split("\n")[0] and "<" not in result.out and "⁇" not in result.out
    assert (
        "line 1 needs more than the 113 tokens" in result.err
        and "line 3: the model cannot read { (U+007B)" in result.err
    )


def test_marian_needs_no_flag_for_the_languages_that_it_names(public, tmp_path):
    run(f"docnmt import {public('marian')}/original -o {tmp_path}/model.pt")
    found, expected = (
        run(f"docnmt inspect {path} --json").json for path in (tmp_path / "model.pt", public("marian") / "imported.pt")
    )
    assert found == expected and found["target_lang"] == "fr"
    refused(f"docnmt import {public('marian-multi')}/original -o {tmp_path}/other.pt", "-s and -t")


@pytest.mark.parametrize("name", ["marian", "marian-multi", "m2m100", "nllb", "mbart", "t5", "madlad"])
def test_a_language_that_the_model_lacks_is_refused(name, public, tmp_path):
    refused(
        f"docnmt import {public(name)}/original -s en -t tlh -o {tmp_path}/model.pt",
        "does not have the language",
        "tlh",
    )
    assert not any(tmp_path.iterdir())


def _change_config(folder, **changes):
    change_settings(folder / "config.json", **changes)


def _drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({name: value for name, value in weights.items() if "fc2" not in name}, folder / "other", {"format": "pt"})
    (folder / "other").rename(folder / "model.safetensors")


class _Bomb:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder / "exploded"),)


def _pickle_code(folder):
    (folder / "model.safetensors").unlink()
    torch.save({"weight": _Bomb(folder)}, folder / "pytorch_model.bin")


def _name_own_code(folder):
    (folder / "own.py").write_text(f"import os; os.mkdir({str(folder / 'exploded')!r})")
    _change_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config"})


DAMAGE = {
    "unknown family": (lambda folder: _change_config(folder, model_type="gpt2"), "family gpt2"),
    "unknown activation": (lambda folder: _change_config(folder, activation_function="mish"), "mish"),
    "other sizes": (lambda folder: _change_config(folder, d_model=32), "damaged"),
    "no weights": (lambda folder: (folder / "model.safetensors").unlink(), "no model.safetensors"),
    "half the weights": (lambda folder: os.truncate(folder / "model.safetensors", 9000), "incomplete"),
    "a weight missing": (_drop_a_weight, "fc2"),
    "no subwords": (lambda folder: (folder / "target.spm").unlink(), "no target.spm"),
    "half the vocabulary": (lambda folder: os.truncate(folder / "vocab.json", 100), "incomplete"),
    "no settings": (lambda folder: (folder / "config.json").unlink(), "no config.json"),
    "half the settings": (lambda folder: os.truncate(folder / "config.json", 50), "incomplete"),
    "pickled code": (_pickle_code, "could run code"),
    "its own code": (_name_own_code, "family own"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_folder_gets_one_message_and_leaves_nothing(damage, public, tmp_path):
    folder = shutil.copytree(public("marian") / "original", tmp_path / "original")
    harm, words = DAMAGE[damage]
    harm(folder)
    assert refused(f"docnmt import {folder} -o {tmp_path}/model.pt", words).err.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["original"] and not (folder / "exploded").exists()


def test_weights_in_torchs_own_format_are_read(public, tmp_path):
    folder = shutil.copytree(public("marian") / "original", tmp_path / "original")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    run(f"docnmt import {folder} -o {tmp_path}/model.pt")
    found, expected = (torch.load(path)["model"] for path in (tmp_path / "model.pt", public("marian") / "imported.pt"))
    torch.testing.assert_close(dict(found), dict(expected))


@pytest.mark.parametrize(("status", "words"), [(401, "spelling"), (404, "spelling"), (None, "cannot be reached")])
def test_a_mistyped_name_and_no_network_are_told_apart(status, words, tmp_path):
    def answer_locally():
        httpx = huggingface_hub.utils._http.get_session().__class__.__module__.partition(".")[0]
        library = __import__(httpx)

        def answer(request):
            if status is None:
                raise library.ConnectError("no route") from socket.gaierror()
            return library.Response(status, headers={"X-Error-Code": "RepoNotFound"})

        huggingface_hub.constants.HF_HUB_OFFLINE = False
        huggingface_hub.set_client_factory(lambda: library.Client(transport=library.MockTransport(answer)))

    refused(f"docnmt import nobody/opus-mt-typo -o {tmp_path}/model.pt", words, before=answer_locally)
    refused(f"docnmt import {tmp_path}/typo -o {tmp_path}/model.pt", "neither a folder", before=answer_locally)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("fault", [TypeError("a bug"), UserError("the Hugging Face hub cannot be reached")])
def test_a_fault_in_downloading_is_not_blamed_on_the_network_and_excuses_no_test(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", mock.Mock(side_effect=fault))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(public_models, "hub_answers", lambda: True)
    with pytest.raises(type(fault)):
        import_model("somebody/model", tmp_path / "model.pt")
    with pytest.raises((AssertionError, pytest.skip.Exception)) as outcome:
        import_from_hub("somebody/model", tmp_path / "model.pt")
    assert outcome.type is AssertionError


@pytest.mark.parametrize("sign", ["§", "猫", "🎉"])
def test_a_prefix_that_the_model_cannot_read_is_refused(sign, public, tmp_path):
    refused(
        f"docnmt import {public('t5')}/original -s en -t fr --prefix 'to {sign} ' -o {tmp_path}/m.pt", sign, "--prefix"
    )
