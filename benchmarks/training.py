"""Updates, from fairseq's own log. The whole corpus is batched, since a sample's batches would be full of padding."""

import json
import re
import shlex
import sys
from pathlib import Path
from statistics import mean, median

from commands import PLUGIN, lines_of
from setting import Setting

from fairseq_docnmt.modules.products import processor

SIZES = {"tiny": (2, 64, 128, 4), "small": (3, 256, 1024, 4), "base": (6, 512, 2048, 8)}
FCONV_SIZES = {"tiny": (48, 48, 2, 2), "small": (192, 256, 4, 3), "base": (512, 512, 8, 6)}
"""The widths of embeddings and convolutions, and the layers of encoder and decoder."""
USUAL = "--label-smoothing 0.1 --dropout 0.1 --max-tokens 4096"
LORA_TOKENS = 1500
STOCK_ON_A_GPU = {"float16": "--fp16"}
OURS_ON_A_GPU = {
    "CUDA graphs": "--cuda-graphs",
    "CUDA graphs, bfloat16": "--cuda-graphs --autocast-bf16",
}
"""Further sides, and their flags."""


def transformer(setting: Setting) -> list[dict]:
    flags = [*shlex.split(USUAL), "--share-all-embeddings"]
    for stack in ("encoder", "decoder"):
        names = ("layers", "embed-dim", "ffn-embed-dim", "attention-heads")
        flags += [f"--{stack}-{name}={size}" for name, size in zip(names, SIZES[setting.size], strict=True)]
        flags += [f"--{stack}-normalize-before"]
    stock, ours = _commands(setting, "transformer", flags)
    sides = _sides(setting, "stock fairseq", [*stock, "--arch", "transformer"], STOCK_ON_A_GPU)
    sides |= _sides(setting, "ours", [*ours, "--arch", "sentence_transformer"], OURS_ON_A_GPU)
    sides |= _sides(setting, "ours, joint", [*ours, "--arch", "joint_skip_thought_transformer"], OURS_ON_A_GPU)
    floors = {}
    if setting.device == "cpu" and setting.threads == 1 and setting.floor:
        floors["ours"] = [sys.executable, Path(__file__).with_name("floor.py"), *SIZES[setting.size]]
        if processor().get("avx512_bf16"):
            sides["ours, bfloat16"] = [*sides["ours"], "--autocast-bf16"]
            floors["ours, bfloat16"] = [*floors["ours"], "--bfloat16"]
    results = setting.in_turn({**sides, **{f"floor of {name}": command for name, command in floors.items()}})
    rows = _rows({name: results[name] for name in sides})
    for row in rows if floors else ():
        outputs = results.get(f"floor of {row['side']}", {}).get("outputs")
        best = outputs and median(max(json.loads(output).values()) for output in outputs)
        row["% of the floor"] = best and 100 * row["target tokens a second"] / best
    return rows


def fconv(setting: Setting) -> list[dict]:
    embedding, width, *depths = FCONV_SIZES[setting.size]
    flags = [
        *shlex.split(USUAL),
        *(f"--{name}-embed-dim={embedding}" for name in ("encoder", "decoder", "decoder-out")),
    ]
    flags += [f"--{side}-layers=[({width}, 3)] * {n}" for side, n in zip(("encoder", "decoder"), depths, strict=True)]
    stock, ours = _commands(setting, "fconv", flags)
    sides = _sides(setting, "stock fairseq", [*stock, "--arch", "fconv"], STOCK_ON_A_GPU)
    sides |= _sides(setting, "ours", [*ours, "--arch", "fconv_chained"], OURS_ON_A_GPU)
    return _rows(setting.in_turn(sides))


def lora(setting: Setting) -> list[dict]:
    """Rank 16 on every matrix of attention and feed-forward layers, without dropout."""
    prefix = setting.write("lora", **{side: lines_of(setting.corpus / "train", side)[:20_000] for side in ("en", "fr")})
    flags = [
        "--max-tokens",
        LORA_TOKENS,
        "--dropout",
        0,
        "--lora-rank",
        16,
        "--init-from",
        setting.checkpoint("public"),
    ]
    _, ours = _commands(setting, "public", flags, prefix)
    theirs = [sys.executable, Path(__file__).with_name("with_peft.py"), setting.exported("public", None, "huggingface")]
    updates, interval = _length(setting)
    theirs += [
        prefix,
        "--device",
        setting.device,
        "--max-tokens",
        LORA_TOKENS,
        "--updates",
        updates,
        "--interval",
        interval,
    ]
    sides = _sides(setting, "ours", [*ours, "--arch", "sentence_transformer"], OURS_ON_A_GPU)
    return _rows(setting.in_turn({"transformers with peft": theirs, **sides}))


def _sides(setting: Setting, name: str, command: list, on_a_gpu: dict[str, str]) -> dict[str, list]:
    further = on_a_gpu if setting.device == "cuda" else {}
    sides = {name: command, **{f"{name}, {label}": [*command, *flags.split()] for label, flags in further.items()}}
    return {side: command for side, command in sides.items() if side not in setting.without}


def _length(setting: Setting) -> tuple[int, int]:
    """The updates in all, and those of each logged interval. The first interval warms up, and is left out."""
    return (2 * setting.updates, setting.updates) if setting.device == "cuda" else (2 + setting.updates, 2)


def _commands(setting: Setting, kind: str, flags: list, prefix: Path | None = None) -> tuple[list, list]:
    """Stock's and ours, but for the architecture."""
    data, on_gpu = setting.data(kind, "train", trainpref=[prefix or setting.corpus / "train"]), setting.device == "cuda"
    updates, interval = _length(setting)
    command = [sys.executable, "-m", "fairseq_cli.train", data, "--save-dir", setting.work / "training", *flags]
    command += shlex.split(
        f"--optimizer adam --lr 5e-4 --required-batch-size-multiple 1 --max-update {updates} --disable-validation "
        f"--no-save --log-format json --log-interval {interval} --num-workers {int(on_gpu)}"
    )
    return (
        [*command, "--criterion", "label_smoothed_cross_entropy"],
        [*command, *PLUGIN, "--criterion", "multi_decoder_cross_entropy"],
    )


def _rows(results: dict[str, dict]) -> list[dict]:
    rows = []
    for name, result in results.items():
        runs = [list(map(json.loads, re.findall(r'\{"epoch": \d+, "update".*', log)))[1:] for log in result["outputs"]]
        seconds = median(mean(float(logged["wpb"]) / float(logged["wps"]) for logged in run) for run in runs)
        tokens = mean(float(logged["wpb"]) for logged in runs[0])
        rows.append(
            {
                "side": name,
                "seconds an update": seconds,
                "target tokens an update": round(tokens),
                "target tokens a second": tokens / seconds,
                "times stock": tokens / seconds / rows[0]["target tokens a second"] if rows else 1.0,
                "peak MB": result["peak MB"],
                "target loss": mean(float(logged.get("target_loss", logged["loss"])) for logged in runs[0]),
            }
        )
    return rows
