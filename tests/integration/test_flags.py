"""--nbest, --lenpen and --training-path do what they say."""

import math

import pytest
import torch
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase

from support.harness import ROOT, assert_same_weights, generate_command, refused, run, train_command

# This model has learned little, so its hypotheses are close in score and differ in length.
DATA, MODEL = ROOT / "tests/stored/version1/data", ROOT / "tests/stored/version1/joint.pt"


def hypotheses(flags):
    """For each sentence, (score, text, the score of each token) of each hypothesis that fairseq-generate prints."""
    found = {}
    lines = run(generate_command(DATA, MODEL, f"--beam 4 --max-len-b 30 {flags}")).out.split("\n")
    details, positions = ([line.split("\t") for line in lines if line.startswith(kind)] for kind in ("D-", "P-"))
    for (name, score, text), (_, tokens) in zip(details, positions, strict=True):
        found.setdefault(int(name[2:]), []).append((float(score), text, list(map(float, tokens.split()))))
    return [found[index] for index in range(len(found))]


def test_nbest_lists_the_best_hypotheses_in_order_as_fairseqs_search_does():
    best, ours, stock = map(hypotheses, ("", "--nbest 3", "--nbest 3 --stock-generator"))
    assert len(ours) == 16 and [found[:1] for found in ours] == best
    for found, expected in zip(ours, stock, strict=True):
        scores, texts, _ = zip(*found, strict=True)
        assert len(set(texts)) == 3 and list(scores) == sorted(scores, reverse=True)
        assert list(texts) == [text for _, text, _ in expected]
        assert scores == pytest.approx([score for score, _, _ in expected], abs=1e-4)


def test_lenpen_is_the_power_of_the_length_that_divides_the_score():
    lengths = {}
    for penalty in (0, 3):
        best = [found[0] for found in hypotheses(f"--lenpen {penalty}")]
        for score, _, tokens in best:
            assert score == pytest.approx(math.fsum(tokens) / len(tokens) ** penalty, rel=1e-3)
        text = f"-i {DATA}/raw/test.en --docids {DATA}/raw/test.docids"
        translated = run(f"docnmt translate {MODEL} {text} --beam 4 --max-len 30 --lenpen {penalty} --bare")
        assert translated.out.split("\n")[:-1] == [text for _, text, _ in best]
        lengths[penalty] = sum(len(tokens) for _, _, tokens in best)
    assert lengths[0] < lengths[3]


def test_the_training_path_chooses_whose_layers_run_and_not_what_is_learned(tmp_path):
    def report_fairseqs_layers():
        def report(module, *_):
            if isinstance(module, TransformerEncoderLayerBase) and module.training:
                print("a padded layer ran")

        torch.nn.modules.module.register_module_forward_hook(report)

    is_padded = {}
    for path in ("stock", "packed", "auto"):
        flags = f"--training-path {path} --adam-eps 1e-4 --warmup-updates 1 --max-update 2"
        log = run(train_command(DATA, tmp_path / path, flags=flags), before=report_fairseqs_layers).out
        is_padded[path] = "a padded layer ran" in log
    assert is_padded == {"stock": True, "packed": False, "auto": False}
    assert_same_weights(tmp_path / "stock/checkpoint_last.pt", tmp_path / "packed/checkpoint_last.pt", 1e-4)


def test_an_unknown_training_path_is_refused(tmp_path):
    refused(train_command(DATA, tmp_path, flags="--training-path fast"), "--training-path", "packed", "stock", "fast")
