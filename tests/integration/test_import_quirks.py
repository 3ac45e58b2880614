"""What the published files leave unsaid or get wrong: on import, in earlier imports, on the GPU and in exports."""

import json
import lzma
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from fairseq_docnmt import Translator, UserError, describe, export_model, import_model
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.search import reference_scores
from support import pretend_gpu
from support.harness import ROOT, generate, generate_command, on_the_gpu, prepare, refused, run, slow, train
from support.public_models import USAGE, Original, Usage, build_public_model, change_settings

LONG = ", and then ".join(["the baker buys a green lamp"] * 8) + "."


def stored(name, folder):
    path = folder / "stored.pt"
    path.write_bytes(lzma.decompress((ROOT / f"tests/stored/{name}.pt.xz").read_bytes()))
    return path


def imported(folder):
    import_model(folder, folder.parent / "model.pt", source_lang="en", target_lang="fr")
    return folder.parent / "model.pt"


def scores(checkpoint, target=None):
    ensemble = Translator.load(checkpoint, cpu=True).ensemble
    (source,), (text,) = (side.encode(["Le la."]) for side in ensemble.languages.sides)
    return ensemble.log_probs([Example(source, text if target is None else np.array(target))])[0]


def test_an_original_t5_of_any_size_has_long_sentences_split_and_a_later_one_has_not(public):
    for name, is_split in (("t5", True), ("madlad", False)):
        ((line,),) = Translator.load(public(name) / "imported.pt", max_len=3, beam=1).review([[LONG]])
        assert ("long-output" in [finding.code for finding in line.findings]) == is_split


def test_the_child_of_an_earlier_t5_import_gains_the_limit(tmp_path):
    path = stored("version2/imported", tmp_path)
    assert torch.load(path)["task_state"]["docnmt"]["specification"]["longest_output"] is None
    assert "113 tokens" in run(f"docnmt translate {path} --max-len 3 --beam 1", stdin=LONG).err


def test_an_earlier_marian_import_is_corrected_as_it_loads(tmp_path):
    """It has a loud row for padding and a stray output layer, and asks for pt-BR with `>>por<<`."""
    path = stored("imports/marian", tmp_path)
    model, weights = Translator.load(path).ensemble.models[0], torch.load(path)["model"]
    assert scores(path, [0, 2])[0] < -40
    assert model.spec.framing.source_start == (">>pob<<",)
    assert torch.equal(model.decoder.output_projection.weight, weights["encoder.embed_tokens.weight"])
    assert not torch.equal(weights["decoder.output_projection.weight"], weights["encoder.embed_tokens.weight"])


@pytest.mark.slow
def test_an_earlier_marian_import_is_as_right_in_fairseqs_commands_and_in_exports(tmp_path):
    path = stored("imports/marian", tmp_path)
    export_model(path, "huggingface", tmp_path / "exported")
    assert json.loads((tmp_path / "exported/pipeline.json").read_text())["prompt"] == ">>pob<< "
    expected = Original(tmp_path / "exported", Usage(">>pob<< ")).log_probs("Le la.", "Le la.")
    torch.testing.assert_close(scores(path), expected, rtol=0, atol=1e-3)
    for language in ("en", "pt"):
        (tmp_path / f"text.{language}").write_text("Le la.\n")
    texts = f"--trainpref {tmp_path}/text --testpref {tmp_path}/text --keep-held-out"
    run(f"docnmt prepare -s en -t pt --like {path} {texts} --destdir {tmp_path}/data")
    in_bits = generate(tmp_path / "data", path, "--score-reference", kind="P")[0].split()
    assert [float(score) * 0.693147 for score in in_bits] == pytest.approx(expected.tolist(), abs=2e-3)
    flags = f"--init-from {path} --max-update 1 --lr 1e-9 --disable-validation"
    child = train(tmp_path / "data", tmp_path / "run", "sentence_transformer", flags)
    torch.testing.assert_close(scores(child), expected, rtol=0, atol=1e-3)


def with_stray_output_layer(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "original")
    weights = load_file(folder / "model.safetensors")
    table = weights.get("model.decoder.embed_tokens.weight", weights.get("model.shared.weight"))
    save_file({**weights, "lm_head.weight": torch.randn_like(table)}, folder / "other", {"format": "pt"})
    (folder / "other").rename(folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("name", ["marian", slow("marian-separate")])
def test_marians_stray_output_layer_is_dropped_unless_the_settings_untie_it(name, public, tmp_path):
    folder, expected = (
        with_stray_output_layer(public(name) / "original", tmp_path),
        scores(public(name) / "imported.pt"),
    )
    torch.testing.assert_close(scores(imported(folder)), expected)
    if name == "marian-separate":
        change_settings(folder / "config.json", tie_word_embeddings=False)
        expected = Original(folder, USAGE[name]).log_probs("Le la.", "Le la.")
        torch.testing.assert_close(scores(imported(folder)), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", ["m2m100", slow("mbart50")])
def test_another_familys_is_refused(name, public, tmp_path):
    with pytest.raises(UserError, match="tie_word_embeddings"):
        imported(with_stray_output_layer(public(name) / "original", tmp_path))


def test_float16_is_refused_for_t5_alone(public):
    with pytest.raises(UserError, match="--dtype bfloat16"):
        Translator.load(public("madlad") / "imported.pt", dtype="float16")
    for name, dtype in (("madlad", "bfloat16"), ("marian", "float16")):
        assert Translator.load(public(name) / "imported.pt", dtype=dtype, max_len=2).translate([["The car."]])


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["--fp16", "--fp16 --score-reference"])
def test_fairseq_generate_refuses_it_too(flags, public, small_corpus, tmp_path):
    parent = public("t5") / "imported.pt"
    data = prepare(small_corpus, tmp_path / "data", f"--like {parent}", ["test"])
    refused(generate_command(data, parent, flags), "bfloat16")


def test_a_model_that_fits_the_gpu_only_in_half_precision_loads_in_it(public):
    path = public("marian") / "imported.pt"

    def check():
        def move(tensor, to_gpu, *rest, move=pretend_gpu.move):
            if to_gpu and tensor.dtype == torch.float32 and tensor.dim() == 2:
                raise torch.OutOfMemoryError
            return move(tensor, to_gpu, *rest)

        pretend_gpu.move = move
        assert next(Translator.load(path, dtype="bfloat16").ensemble.models[0].parameters()).is_cuda
        with pytest.raises(UserError, match="cannot hold .* in float32. Use --dtype bfloat16"):
            Translator.load(path)

    on_the_gpu(check)


def test_scoring_halves_a_batch_that_memory_does_not_hold(public, monkeypatch):
    ensemble = Translator.load(public("marian") / "imported.pt").ensemble
    examples = [Example(ids, ids) for ids in ensemble.languages.source.encode(["The car.", "A", "It is rare."])]
    expected, log_probs, room = ensemble.log_probs(examples), reference_scores._log_probs, 1

    def within_room(model, batch, *others):
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return log_probs(model, batch, *others)

    monkeypatch.setattr(reference_scores, "_log_probs", within_room)
    torch.testing.assert_close(ensemble.log_probs(examples), expected, rtol=0, atol=1e-4)
    room = 0
    with pytest.raises(UserError, match="--cpu"):
        ensemble.log_probs(examples)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("name", "limit"), [("t5", 113), ("madlad", None), ("nllb", None)])
@pytest.mark.parametrize("has_settings", [False, True])
def test_an_export_writes_more_than_twenty_tokens_in_its_language(has_settings, name, limit, public, tmp_path):
    folder = shutil.copytree(public(name) / "original", tmp_path / "original")
    if not has_settings:
        (folder / "generation_config.json").unlink()
    export_model(imported(folder), "huggingface", tmp_path / "exported")
    exported = Original(tmp_path / "exported", USAGE[name])
    stop_late = [lambda ids, scores: torch.tensor([ids.size(1) >= 40])]
    never_end = [exported.tokenizer.eos_token_id]
    inputs = torch.tensor([exported.source("The car.")])
    (ids,) = exported.model.generate(inputs, suppress_tokens=never_end, stopping_criteria=stop_late).tolist()
    assert len(ids) == 40 and ids[: len(exported.start)] == exported.start
    assert json.loads((tmp_path / "exported/pipeline.json").read_text())["longest_output"] == limit


@pytest.mark.parametrize("byte_fallback", [False, slow(True)])
def test_an_exported_madlad_tokenizer_reads_unknown_characters_as_we_do(byte_fallback, corpus, tmp_path):
    options = {"byte_fallback": True, "vocab_size": 400} if byte_fallback else {}
    build_public_model("madlad", tmp_path / "original", corpus, **options)
    path, line = imported(tmp_path / "original"), "The 猫 is ǂ rare."
    export_model(path, "huggingface", tmp_path / "exported")
    tokenizer = Original(tmp_path / "exported", USAGE["madlad"]).tokenizer
    side = Translator.load(path).ensemble.languages.source
    ids = tokenizer(line).input_ids
    assert tokenizer.convert_ids_to_tokens(ids) == [side.dictionary[index] for index in side.encode([line])[0]]
    assert not byte_fallback or tokenizer.decode(ids, skip_special_tokens=True) == line
    assert describe(imported(tmp_path / "exported"))["dictionary_sizes"] == describe(path)["dictionary_sizes"]
