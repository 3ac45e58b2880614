"""Every architecture on a pretend GPU, which fails on mixed devices and on waiting inside a graph, and replays graphs."""

import pytest

from fairseq_docnmt.criterions import multi_decoder
from support import pretend_gpu
from support.architectures import (
    MODELS,
    PACKED,
    assert_gradients_agree,
    assert_same,
    generator_of,
    lively,
)
from support.harness import PLUGIN, ROOT, lines_of, on_the_gpu, run, slow, train_command, validations
from support.models import random_document

STORED = ROOT / "tests/stored/version1"
# These differ from another row only in settings that place no tensor.
ALIKE = ("post-norm", "attention, post-norm", "joint", "concat", "window", "skip-thought, one encoder", "t5")
SMALL = "--encoder-layers 1 --decoder-layers 1"


QUICK = ("sentence", "attention with output", "t5, window", "fconv")


@pytest.mark.parametrize("name", [n if n in QUICK else slow(n) for n in PACKED if n not in ALIKE])
def test_stock_packed_and_graphed_gradients_agree(name):
    def check():
        assert_gradients_agree(name, "cuda")
        assert pretend_gpu.S.graphs >= 1 and pretend_gpu.S.replays == 2

    on_the_gpu(check)


@pytest.mark.parametrize("name", [n if n in QUICK else slow(n) for n in MODELS if n not in ALIKE])
def test_decoding_agrees_with_the_cpu_with_and_without_graphs(name):
    examples, model = random_document(3, 12), lively(name, 12)
    expected = generator_of([model], 12, max_len_b=4).decode(examples)

    def check():
        for options in ({"cuda_graphs": False}, {"stock": True}, {"cuda_graphs": True}):
            pretend_gpu.reset()
            generator = generator_of([model.cpu()], 12, max_len_b=4, **options)  # As in training, before it moves.
            model.cuda()
            found = generator.decode(examples)
            assert pretend_gpu.S.unaligned == 0 or "stock" in options or name not in PACKED
            on_host = [[{**one, **{key: one[key].cpu() for key in SCORES}} for one in best] for best in found]
            assert_same(on_host, expected)
        assert (pretend_gpu.S.replays > 0) == (name in PACKED)

    on_the_gpu(check)


SCORES = ("tokens", "score", "positional_scores")


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("fconv_chained_tiny", ""),
        ("fconv_chained_tiny", "--training-path stock --fused-adam"),
        ("sentence_transformer", f"--init-from {STORED}/joint.pt --lora-rank 2"),
        ("sentence_transformer_tiny", f"{SMALL} --cross-self-attention"),
        ("joint_skip_thought_transformer_tiny", f"{SMALL} --concat-source 1 --concat-target 1 --cuda-graphs"),
    ],
)
def test_the_training_command_runs(arch, flags, tmp_path):
    command = train_command(STORED / "data", tmp_path, arch, f"{flags} --max-update 2 --max-valid-steps 1")
    log = run(command.replace(" --cpu", ""), before=use_the_gpu).out
    assert "pretend" in log and validations(tmp_path)[-1]["updates"] == 2
    assert ("packed loss" in log) == ("stock" not in flags and "--cross-self-attention" not in flags)


def use_the_gpu():
    pretend_gpu.install()
    pretend_gpu.Graph.replay = lambda graph, replay=pretend_gpu.Graph.replay: print("replay") or replay(graph)
    multi_decoder.output_loss = lambda *args, loss=multi_decoder.output_loss: print("packed loss") or loss(*args)


@pytest.mark.parametrize("flag", ["", "--no-cuda-graphs"])
def test_translate_replays_graphs_on_a_gpu_unless_told_not_to(flag):
    first = lines_of(STORED / "data/raw/test.en")[0]
    command = f"docnmt translate {STORED}/joint.pt --max-len 30 {flag}"
    *replays, line = run(command, stdin=first, before=use_the_gpu).out.split("\n")[:-1]
    assert set(replays) == (set() if flag else {"replay"}) and line == lines_of(STORED / "joint.fr")[0]


@pytest.mark.parametrize("flag", ["", slow("--no-cuda-graphs")])
def test_generate_replays_graphs_on_a_gpu_unless_told_not_to(flag):
    command = f"fairseq-generate {STORED}/data {PLUGIN} --path {STORED}/joint.pt --max-len-b 3 --num-workers 0 {flag}"
    lines = run(command, before=use_the_gpu).out.splitlines()
    assert ("replay" in lines) == (not flag) and any(line.startswith("D-") for line in lines)
