"""Decoding alone: each side stays loaded in its own process, and the sides take turns."""

import json
import sys
from pathlib import Path
from statistics import mean, median
from subprocess import PIPE, Popen

from setting import Setting

from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.evaluation.scores import corpus_bleu

BATCH_SIZES = {"cpu": (128, 32, 64), "cuda": (512, 128, 2048)}
"""The first is the equal size at which peak memory is compared."""


class Worker:
    def __init__(self, setting: Setting, side: dict) -> None:
        command = [sys.executable, Path(__file__).with_name("worker.py"), json.dumps(side, default=str)]
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, env=setting.environment, text=True)
        self.start_up = json.loads(self.process.stdout.readline())["seconds"]

    def translate(self, sentences: list[list[str]], batch: int) -> dict:
        print(json.dumps({"sentences": sentences, "batch": batch}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def transformer(setting: Setting) -> list[dict]:
    faster = {"int8": {"int8": True}} if setting.device == "cpu" else {"CUDA graphs": {"cuda_graphs": True}}
    sides = {f"ours, {name}": {"kind": "ours", **options} for name, options in faster.items()}
    sides |= {"CTranslate2": {"kind": "ctranslate2"}, "CTranslate2, int8": {"kind": "ctranslate2", "int8": True}}
    return _compare(setting, "transformer", 4, 1, sides)


def fconv(setting: Setting) -> list[dict]:
    return _compare(setting, "fconv", 12, 1, {})


def ensemble(setting: Setting) -> list[dict]:
    """Four copies of one checkpoint cost what four checkpoints do."""
    return _compare(setting, "transformer", 4, 4, {})


def _compare(setting: Setting, kind: str, beam: int, members: int, further: dict[str, dict]) -> list[dict]:
    data = setting.data(kind, "test", testpref=[setting.corpus / "test"])
    source, target = DataFolder(data).languages().sides
    pairs = [row.texts for row in DataFolder(data).raw_text("test").sentences()][:: setting.every]
    tokenised = sorted(
        zip(source.pipeline.encode([pair[0] for pair in pairs]), pairs, strict=True), key=lambda row: len(row[0])
    )
    sentences, references = [row[0] for row in tokenised], [row[1][1] for row in tokenised]

    models = {"fairseq": [setting.exported(kind, data, "fairseq") / "model.pt"] * members}
    models["ctranslate2"] = [setting.exported(kind, data, "ctranslate2")] if further else []
    common = {"data": data, "beam": beam, "device": setting.device, "threads": setting.threads}
    common["dtype"] = "float32" if setting.device == "cpu" else "float16"
    sides = {"stock fairseq": {"kind": "stock"}, "ours": {"kind": "ours"}, **further}
    workers = {
        name: Worker(setting, {**common, **side, "models": models.get(side["kind"], models["fairseq"])})
        for name, side in sides.items()
    }

    batch_sizes = setting.batch_sizes or BATCH_SIZES[setting.device]
    size = max(batch_sizes)
    middle = sentences[max(0, (len(sentences) - size) // 2) :][:size]
    sweeps = {}
    for name, worker in workers.items():
        worker.translate(middle[:8], 8)
        sweeps[name] = {batch: worker.translate(middle, batch) for batch in batch_sizes}
    best = {name: min(sweep, key=lambda batch: sweep[batch]["seconds"]) for name, sweep in sweeps.items()}
    passes = [
        {name: worker.translate(sentences, best[name]) for name, worker in workers.items()}
        for _ in range(setting.repeats)
    ]

    rows, stock = [], passes[0]["stock fairseq"]["outputs"]
    for name, worker in workers.items():
        worker.process.communicate()
        outputs = passes[0][name]["outputs"]
        rows.append(
            {
                "side": name,
                "batch": best[name],
                "sentences a second": len(sentences) / median(turn[name]["seconds"] for turn in passes),
                "times stock": median(turn["stock fairseq"]["seconds"] / turn[name]["seconds"] for turn in passes),
                "peak MB": sweeps[name][batch_sizes[0]]["peak"],
                "% lines as stock": 100.0 * mean(ours == theirs for ours, theirs in zip(outputs, stock, strict=True)),
                "BLEU": corpus_bleu(list(map(target.pipeline.decode, outputs)), [references]),
                "start-up s": worker.start_up,
            }
        )
    return rows
