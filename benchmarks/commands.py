"""Whole commands, as a user runs them."""

import json
import re
import shlex
import sys
from itertools import cycle, islice
from statistics import mean, median

from setting import Setting

from fairseq_docnmt import user_dir
from fairseq_docnmt.corpus.lines import find_file, read_lines

PLUGIN = ["--user-dir", user_dir(), "--task", "document_translation"]
DOCNMT = [sys.executable, "-m", "fairseq_docnmt"]
GENERATED_LINES = 2000
_SIZES = {"tiny": (2, 64, 128, 4), "small": (3, 256, 1024, 4), "base": (6, 512, 2048, 8)}


def _lines(prefix, language: str) -> list[str]:
    return list(read_lines(find_file(f"{prefix}.{language}")))


def _against_first(results: dict[str, dict]) -> list[dict]:
    first = next(iter(results.values()))["seconds"]
    return [
        {"side": name, "seconds": r["seconds"], "times stock": first / r["seconds"], "peak MB": r["peak MB"]}
        for name, r in results.items()
    ]


def generate(setting: Setting) -> list[dict]:
    """All of fairseq-generate, start-up and printing included."""
    both = {
        side: _lines(setting.corpus / "test", side) + _lines(setting.corpus / "valid", side) for side in ("en", "fr")
    }
    prefix = setting.write(
        "generate",
        **{side: list(islice(cycle(lines), GENERATED_LINES // setting.every)) for side, lines in both.items()},
    )
    data = setting.data("transformer", "generate", testpref=[prefix])
    command = [
        sys.executable,
        "-m",
        "fairseq_cli.generate",
        data,
        "--path",
        setting.exported("transformer", data, "fairseq") / "model.pt",
    ]
    command += ["--beam", 4, "--batch-size", 128, "--required-batch-size-multiple", 1]
    results = setting.in_turn({"stock fairseq": command, "ours": command + PLUGIN})
    stock, ours = (dict(re.findall(r"^H-(\d+)\t\S+\t(.*)$", r["outputs"][0], re.MULTILINE)) for r in results.values())
    rows = _against_first(results)
    return [
        {**row, "% lines as stock": 100.0 * mean(found[key] == stock[key] for key in stock)}
        for row, found in zip(rows, (stock, ours), strict=True)
    ]


def training(setting: Setting) -> list[dict]:
    """From fairseq's own log. The whole corpus is batched, since a sample's batches would be full of padding."""
    data = setting.data("transformer", "train", trainpref=[setting.corpus / "train"])
    on_gpu = setting.device == "cuda"
    # On a GPU the first epoch is slow, as each new shape is planned. On a CPU only the first updates are.
    interval = 50 if on_gpu else 2
    length = "--max-epoch 2" if on_gpu else f"--max-update {interval + setting.updates}"
    command = [
        sys.executable,
        "-m",
        "fairseq_cli.train",
        data,
        "--save-dir",
        setting.work / "training",
        "--share-all-embeddings",
    ]
    command += shlex.split(
        "--optimizer adam --lr 5e-4 --label-smoothing 0.1 --dropout 0.1 --max-tokens 4096 --required-batch-size-multiple 1 "
        f"{length} --disable-validation --no-save --log-format json --log-interval {interval}"
    )
    for stack in ("encoder", "decoder"):
        for flag, size in zip(
            ("layers", "embed-dim", "ffn-embed-dim", "attention-heads"), _SIZES[setting.size], strict=True
        ):
            command += [f"--{stack}-{flag}", size]
        command += [f"--{stack}-normalize-before"]
    ours = [
        *command,
        *PLUGIN,
        "--criterion",
        "multi_decoder_cross_entropy",
        *["--cuda-graphs", "--autocast-bf16"] * on_gpu,
    ]
    results = setting.in_turn(
        {
            "stock fairseq": [
                *command,
                "--arch",
                "transformer",
                "--criterion",
                "label_smoothed_cross_entropy",
                *["--fp16"] * on_gpu,
            ],
            "ours": [*ours, "--arch", "sentence_transformer"],
            "ours, joint": [*ours, "--arch", "joint_skip_thought_transformer"],
        }
    )
    rows = []
    for name, result in results.items():
        runs = [_timed_intervals(output) for output in result["outputs"]]
        seconds = median(mean(float(logged["wpb"]) / float(logged["wps"]) for logged in run) for run in runs)
        rows.append(
            {
                "side": name,
                "seconds an update": seconds,
                "target tokens an update": round(mean(float(logged["wpb"]) for logged in runs[0])),
                "times stock": rows[0]["seconds an update"] / seconds if rows else 1.0,
                "peak MB": result["peak MB"],
                "target loss": mean(float(logged.get("target_loss", logged["loss"])) for logged in runs[0]),
            }
        )
    return rows


def _timed_intervals(log: str) -> list[dict]:
    """Those of the last epoch, less its first."""
    intervals = [json.loads(line) for line in re.findall(r'\{"epoch": \d+, "update".*', log)]
    return [logged for logged in intervals if logged["epoch"] == intervals[-1]["epoch"]][1:]


def prepare(setting: Setting) -> list[dict]:
    """Learn a joint sentencepiece model, apply it and binarise, with every core."""
    prefix = setting.write("prepare", **{side: _lines(setting.corpus / "train", side) for side in ("en", "fr")})
    work, threads = shlex.quote(str(setting.work)), setting.threads
    learn = (
        f"import sentencepiece as s; s.SentencePieceTrainer.train(input='prepare.en,prepare.fr', model_prefix='stock', "
        f"vocab_size={setting.vocab_size}, model_type='bpe', byte_fallback=True, normalization_rule_name='identity', "
        f"num_threads={threads})"
    )
    encode = (
        "import sentencepiece as s, sys; p = s.SentencePieceProcessor('stock.model')\n"
        "for line in sys.stdin: print(' '.join(p.encode(line.strip(), out_type=str)))"
    )
    python = shlex.quote(sys.executable)
    script = f"""set -e; cd {work}; rm -rf stock-data; {python} -c {shlex.quote(learn)}
        for side in en fr; do {python} -c {shlex.quote(encode)} < prepare.$side > pieces.$side & done; wait
        {python} -m fairseq_cli.preprocess -s en -t fr --trainpref pieces --joined-dictionary --workers {threads} --destdir stock-data"""
    ours = [
        *DOCNMT,
        "prepare",
        "-s",
        "en",
        "-t",
        "fr",
        "--trainpref",
        prefix,
        "--vocab-size",
        setting.vocab_size,
        "--joined-dictionary",
    ]
    ours += ["--workers", threads, "--destdir", setting.work / "our-data"]
    return _against_first(setting.in_turn({"stock scripts": ["bash", "-c", script], "ours": ours}))


def scaling(setting: Setting) -> list[dict]:
    """Time and memory at ten times the input."""
    data = setting.data("transformer", "test", testpref=[setting.corpus / "test"])
    texts = {
        "translate": _lines(setting.corpus / "test", "en")[:: setting.every],
        "prepare": [*_lines(setting.mono, "en"), ""],
    }
    rows = []
    for job, lines in texts.items():
        for times in (1, 10):
            prefix = setting.write(f"{job}{times}", en=lines * times)
            flags = [
                "-s",
                "en",
                "--only-source",
                "--trainpref",
                prefix,
                "--vocab-size",
                setting.vocab_size,
                "--destdir",
                f"{prefix}-data",
            ]
            if job == "translate":
                flags = [setting.transformer / "model.pt", "--data", data, "--beam", 4, "-i", f"{prefix}.en"]
            (result,) = setting.in_turn({job: [*DOCNMT, job, *flags]}, repeats=1).values()
            rows.append(
                {
                    "job": job,
                    "lines": sum(map(bool, lines)) * times,
                    "seconds": result["seconds"],
                    "peak MB": result["peak MB"],
                }
            )
    return rows
