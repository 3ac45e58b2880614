"""Decoding alone: each side stays loaded in its own process, and the sides take turns."""

import json
import sys
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import mean, median
from subprocess import PIPE, Popen

from setting import Setting

from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.data.folder import DataFolder
from fairseq_docnmt.evaluation.scores import corpus_bleu
from fairseq_docnmt.translation.options import USUAL_PRUNE

BATCH_SIZES = {"cpu": (128, 32, 64), "cuda": (512, 128, 2048)}
"""The first is the equal size at which peak memory is compared."""
PRUNED = {"kind": "ours", "prune": USUAL_PRUNE, "own_batches": True}
"""A side with its `own_batches` gets all sentences at once."""
RIVALS = ("CTranslate2", "CTranslate2, int8")


class Worker:
    def __init__(self, setting: Setting, side: dict) -> None:
        command = [sys.executable, Path(__file__).with_name("worker.py"), json.dumps(side, default=str)]
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, env=setting.environment, text=True)
        self.start_up = self._answer()["seconds"]

    def translate(self, sentences: list[list[str]], batch: int | None) -> dict:
        print(json.dumps({"sentences": sentences, "batch": batch}), file=self.process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> dict:
        return json.loads(self.process.stdout.readline() or sys.exit("A side stopped; its error is above."))


def transformer(setting: Setting) -> list[dict]:
    return _compare(setting, "transformer", 4, 1, _faster_sides(setting))


def public(setting: Setting) -> list[dict]:
    """A T5, for which transformers stands in for stock fairseq."""
    return _compare(setting, "public", 4, 1, _faster_sides(setting))


def fconv(setting: Setting) -> list[dict]:
    return _compare(setting, "fconv", 12, 1, {})


def ensemble(setting: Setting) -> list[dict]:
    """Four copies of one checkpoint cost what four checkpoints do."""
    return _compare(setting, "transformer", 4, 4, {})


def _faster_sides(setting: Setting) -> dict[str, dict]:
    """`translate` is the default `Translator`, from text to text, with its checks and retries."""
    whole = {"kind": "translate", "own_batches": True}
    sides = {"translate": whole, "ours, greedy": {**PRUNED, "beam": 1}}
    if setting.device == "cpu":
        sides |= {"ours, int8": {"kind": "ours", "int8": True}, "translate, int8": {**whole, "int8": True}}
    else:
        sides["translate, no CUDA graphs"] = {**whole, "cuda_graphs": False}
    if find_spec("ctranslate2") and (setting.device == "cpu" or import_module("ctranslate2").get_cuda_device_count()):
        theirs = {"kind": "ctranslate2"}
        sides |= {"CTranslate2": theirs, "CTranslate2, int8": {**theirs, "int8": True}}
        sides["CTranslate2, greedy"] = {**theirs, "beam": 1}
    return sides


def _compare(setting: Setting, kind: str, beam: int, members: int, further: dict[str, dict]) -> list[dict]:
    data = setting.data(kind, "test", testpref=[setting.corpus / "test"])
    source, target = DataFolder(data).languages().sides
    pairs = [row.texts for row in DataFolder(data).raw_text("test").sentences()][:: setting.every]
    tokenised = sorted(
        zip(source.pipeline.encode([pair[0] for pair in pairs]), pairs, strict=True), key=lambda row: len(row[0])
    )
    sentences, references = [row[0] for row in tokenised], [row[1][1] for row in tokenised]

    first = "transformers" if kind == "public" else "stock fairseq"
    if kind == "public":
        models = {"ours": [setting.checkpoint(kind)], first: [setting.exported(kind, data, "huggingface")]}
    else:
        models = dict.fromkeys(("ours", first), [setting.exported(kind, data, "fairseq") / "model.pt"] * members)
    models["translate"] = models["ours"]
    models["ctranslate2"] = [setting.exported(kind, data, "ctranslate2")] if "CTranslate2" in further else []
    framing = Checkpoint(setting.checkpoint(kind)).spec.framing
    common = {"data": data, "beam": beam, "device": setting.device, "threads": setting.threads}
    common |= {"max_len": setting.max_lens[kind], "framing": asdict(framing) if kind == "public" else None}
    common["dtype"] = "float32" if setting.device == "cpu" else "float16"
    sides = {first: {"kind": first}, "ours": {"kind": "ours"}, "ours, pruned": PRUNED}
    if setting.device == "cuda":
        sides["ours, no CUDA graphs"] = {"kind": "ours", "cuda_graphs": False}
    sides = {name: side for name, side in (sides | further).items() if name not in setting.without}
    first = next(iter(sides))
    workers = {
        name: Worker(setting, {**common, **side, "models": models[side["kind"]]}) for name, side in sides.items()
    }

    batch_sizes = setting.batch_sizes or BATCH_SIZES[setting.device]
    size = max(batch_sizes)
    middle = sentences[max(0, (len(sentences) - size) // 2) :][:size]
    sweeps = {}
    for name, worker in workers.items():
        sizes = [None] if sides[name].get("own_batches") else batch_sizes
        worker.translate(middle[:8], 8)
        for batch in sizes if setting.device == "cuda" else ():  # Each shape is planned, or recorded, once.
            worker.translate(middle, batch)
        sweeps[name] = {batch: worker.translate(middle, batch) for batch in sizes}
    best = {name: min(sweep, key=lambda batch: sweep[batch]["seconds"]) for name, sweep in sweeps.items()}
    passes = [
        {name: worker.translate(sentences, best[name]) for name, worker in workers.items()}
        for _ in range(setting.repeats)
    ]

    def lines_of(name: str) -> list[str]:
        outputs = passes[0][name]["outputs"]
        return [each if isinstance(each, str) else target.pipeline.decode(each) for each in outputs]

    rows, bases = [], {"stock": first, **{name: name for name in RIVALS if name in sides}}
    for name, worker in workers.items():
        worker.process.communicate()
        ratios = {
            f"times {label}": median(turn[base]["seconds"] / turn[name]["seconds"] for turn in passes)
            for label, base in bases.items()
        }
        rows.append(
            {
                "side": name,
                "batch": best[name],
                "sentences a second": len(sentences) / median(turn[name]["seconds"] for turn in passes),
                **ratios,
                "peak MB": (passes[-1][name] if best[name] is None else sweeps[name][batch_sizes[0]])["peak"],
                "% lines as stock": 100.0 * mean(map(str.__eq__, lines_of(name), lines_of(first))),
                "BLEU": corpus_bleu(lines_of(name), [references], straight_quotes=True),
                "start-up s": worker.start_up,
            }
        )
    return rows
