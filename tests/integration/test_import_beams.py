"""Beam search of every family against transformers', under the family's published settings."""

import shutil

import numpy as np
import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from safetensors.torch import load_file, save_file

from fairseq_docnmt import Translator, export_model, import_model
from fairseq_docnmt.criterions.multi_decoder import MultiDecoderCrossEntropy
from fairseq_docnmt.data.examples import Example
from fairseq_docnmt.exchange import hub
from fairseq_docnmt.exchange.token_map import TokenMap
from fairseq_docnmt.modules.silent_rows import SILENCE
from support.architectures import lively
from support.harness import built_once, lines_of, prepare, train, weights
from support.models import languages_of, random_document, task_of
from support.public_models import T5_TASK, USAGE, Original, Usage, import_from_hub

BEAM, PAD_ROW = 4, 0
CUT_OFF = 90
"""At its length limit, transformers ends a hypothesis for free."""


def teach(folder, usage, corpus):
    """A random model never ends a sentence, and writes tokens that are not text."""
    original = Original(folder, usage)
    pairs = list(zip(*(lines_of(corpus / f"train.{side}")[:12] for side in ("en", "fr")), strict=True))
    sources = [original.source(source) for source, _ in pairs]
    targets = [original.start + original.target(" ".join(target.split()[:2])) for _, target in pairs]
    model, pad = original.model, original.tokenizer.pad_token_id
    source, target = (
        torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, -100) for rows in (sources, targets)
    )
    labels = target[:, 1:].clone()
    labels[:, : len(original.start) - 1] = -100
    # Half the batch reads random tokens, and learns to end there, so that no beam runs into a loop.
    ends = torch.where(torch.arange(labels.size(1)) > 2, original.tokenizer.eos_token_id, -100).expand_as(labels)
    inputs = {"input_ids": source.clamp(min=0).repeat(2, 1), "attention_mask": source.repeat(2, 1) >= 0}
    inputs["labels"] = torch.cat([labels, ends])
    torch.manual_seed(0)
    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], 0.02)
    is_marian = model.config.model_type == "marian"
    if is_marian:  # As the conversion leaves it, padding has a row of zeros, and takes most of the softmax.
        model.lm_head.weight.data[pad] = 0
        model.lm_head.weight.register_hook(lambda gradient: gradient.index_fill(0, torch.tensor(pad), 0))
        model.final_logits_bias[0, pad] = -torch.inf
    for _ in range(60):
        optimizer.zero_grad()
        noise = torch.randint(3, 90, labels.shape)
        model(**inputs, decoder_input_ids=torch.cat([target[:, :-1].clamp(min=0), noise])).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    if is_marian:
        model.final_logits_bias -= 12
        model.final_logits_bias[0, pad] = 0
    stored, learned = load_file(folder / "model.safetensors"), model.state_dict()
    save_file({name: learned[name].clone() for name in stored}, folder / "taught", {"format": "pt"})
    (folder / "taught").rename(folder / "model.safetensors")


@pytest.fixture(scope="session")
def taught(store, public, corpus):
    def build(name, folder):
        shutil.copytree(public(name) / "original", folder / "original")
        teach(folder / "original", USAGE[name], corpus)
        import_model(folder / "original", folder / "imported.pt", source_lang="en", target_lang="fr")

    return lambda name: built_once(store / f"taught-{name}", lambda folder: build(name, folder))


def their_beams(original, line, **settings):
    """Each hypothesis's mean log-probability, by its ids, best first. A forced code is free, but counts as a token."""
    start, *forced = original.start
    languages = {"decoder_start_token_id": start, "forced_bos_token_id": forced[0] if forced else None}
    settings |= {"num_beams": BEAM, "num_return_sequences": BEAM, "output_scores": True, **languages}
    found = original.model.generate(torch.tensor([original.source(line)]), return_dict_in_generate=True, **settings)
    beams, eos = {}, original.tokenizer.eos_token_id
    for row, score in zip(found.sequences[:, len(original.start) :].tolist(), found.sequences_scores, strict=True):
        length = row.index(eos) + 1 if eos in row else len(row)
        beams[tuple(row[:length])] = score.item() * (length + len(forced)) / length
    return dict(sorted(beams.items(), key=lambda beam: -beam[1]))


def assert_same_beams(checkpoint, folder, usage, lines, **options):
    original, translator = Original(folder, usage), Translator.load(checkpoint, beam=BEAM, prune=0, cpu=True, **options)
    tokens, (model,) = TokenMap.of(hub.open_family(folder, "the original"), True), translator.ensemble.models
    published = T5_TASK if usage.prompt.startswith("translate") else {"max_length": 96}
    translator.search.min_len = 0  # As in transformers, an output may then be empty.
    examples = list(map(Example, translator.ensemble.languages.source.encode(lines)))
    for line, example, found in zip(lines, examples, translator.search.decode_all(examples), strict=True):
        ours = {tuple(tokens.rows_of(one["tokens"], model.decoder.dictionary)): one["score"].item() for one in found}
        # Without early stopping transformers searches on. Whatever it finds, we give it the same score.
        theirs = their_beams(original, line, **published)
        ended = [ids for ids in theirs if len(ids) < CUT_OFF]
        targets = [np.array([model.decoder.dictionary.index(tokens.symbols[row]) for row in ids]) for ids in ended]
        scores = translator.ensemble.log_probs([Example(example.source, target) for target in targets])
        assert ended and [each.mean() for each in scores] == pytest.approx([theirs[ids] for ids in ended], abs=1e-3)
        # With it, both find the same, except that transformers takes more of those that end in the last step.
        theirs = their_beams(original, line, **{**published, "early_stopping": True})
        assert next(iter(ours)) == next(iter(theirs))
        for ids, score in theirs.items():
            assert ours[ids] == pytest.approx(score, abs=1e-3) if ids in ours else len(ids) == max(map(len, ours))


@pytest.mark.slow
@pytest.mark.parametrize("name", USAGE)
def test_every_family_finds_the_beams_and_scores_of_transformers(name, taught, small_corpus):
    lines = lines_of(small_corpus / "test.en")[:6]
    assert_same_beams(taught(name) / "imported.pt", taught(name) / "original", USAGE[name], lines)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"stock_generator": True}, {"cuda_graphs": True}], ids=str)
def test_the_other_searches_leave_out_marians_padding_too(options, taught, small_corpus):
    folder, lines = taught("marian"), lines_of(small_corpus / "test.en")[:3]
    assert_same_beams(folder / "imported.pt", folder / "original", USAGE["marian"], lines, **options)


@pytest.mark.slow
def test_real_weights_find_the_beams_of_transformers(tmp_path):
    import_from_hub("google-t5/t5-small", tmp_path / "model.pt")
    lines = ["The patient's fever fell after 48 hours.", "Where did you leave the keys?"]
    usage = Usage("translate English to French: ")
    assert_same_beams(tmp_path / "model.pt", hub.fetch_settings("google-t5/t5-small"), usage, lines)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["--training-path packed", "--training-path stock", "--criterion label_smoothed_cross_entropy"]
)
def test_smoothing_and_decay_do_not_bring_marians_padding_back(flags, taught, small_corpus, tmp_path):
    parent = taught("marian-separate") / "imported.pt"
    data = prepare(small_corpus, tmp_path / "data", f"--like {parent}")
    flags += f" --init-from {parent} --label-smoothing 0.3 --weight-decay 0.1 --warmup-updates 1 --max-update 20"
    child = train(data, tmp_path / "run", "sentence_transformer", f"{flags} --disable-validation")
    assert weights(child)["decoder.output_projection.bias"][PAD_ROW] == -50
    for dtype in ("float32", "float16"):
        ensemble = Translator.load(child, dtype=dtype, cpu=True).ensemble
        example = Example(ensemble.languages.source.encode(["The car."])[0], np.array([PAD_ROW, 2]))
        assert -60 < ensemble.log_probs([example])[0][0] < -30
    export_model(child, "huggingface", tmp_path / "exported")
    assert load_file(tmp_path / "exported/model.safetensors")["final_logits_bias"][0, 2] == 0
    ensemble, pair = Translator.load(child, cpu=True).ensemble, ("The car.", "La voiture.")
    example = Example(*(side.encode([line])[0] for side, line in zip(ensemble.languages.sides, pair, strict=True)))
    expected = Original(tmp_path / "exported", USAGE["marian"]).log_probs(*pair)
    torch.testing.assert_close(ensemble.log_probs([example])[0], expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("path", ["packed", "stock", "fairseq's criterion"])
def test_smoothing_does_not_train_the_silent_rows(path):
    model, task = lively("marian, concatenated", share_decoder_input_output_embed=False), task_of(languages_of())
    layer, model.trains_packed = model.decoder.output_projection, path == "packed"
    layer.bias[:2] = SILENCE
    is_ours = path != "fairseq's criterion"
    criterion = MultiDecoderCrossEntropy(task, 0.3) if is_ours else LabelSmoothedCrossEntropyCriterion(task, False, 0.3)
    criterion(model, model.batch_format.collate(random_document(3)))[0].backward()
    assert layer.weight.grad[:2].abs().max() < 1e-9 < layer.weight.grad[3].abs().max()
