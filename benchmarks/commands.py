"""Whole commands, as a user runs them."""

import re
import shlex
import sys
from itertools import cycle, islice
from statistics import mean

from setting import Setting

from fairseq_docnmt import user_dir
from fairseq_docnmt.text.lines import find_file, read_lines

PLUGIN = ["--user-dir", user_dir(), "--task", "document_translation"]
DOCNMT = [sys.executable, "-m", "fairseq_docnmt"]
GENERATED_LINES = 2000


def lines_of(prefix, language: str) -> list[str]:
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
        side: lines_of(setting.corpus / "test", side) + lines_of(setting.corpus / "valid", side)
        for side in ("en", "fr")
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
    command += ["--max-len-b", setting.max_lens["transformer"]]
    command += ["--fp16"] * (setting.device == "cuda")
    results = setting.in_turn({"stock fairseq": command, "ours": command + PLUGIN})
    stock, ours = (dict(re.findall(r"^H-(\d+)\t\S+\t(.*)$", r["outputs"][0], re.MULTILINE)) for r in results.values())
    rows = _against_first(results)
    return [
        {**row, "% lines as stock": 100.0 * mean(found[key] == stock[key] for key in stock)}
        for row, found in zip(rows, (stock, ours), strict=True)
    ]


def window(setting: Setting) -> list[dict]:
    """All of `docnmt translate` on dialogue, with a public model."""
    given = setting.dialogue or setting.corpus / "test"
    ids = lines_of(given, "docids")
    kept = set(list(dict.fromkeys(ids))[:: setting.every])
    rows = [(line, name) for line, name in zip(lines_of(given, "en"), ids, strict=True) if name in kept]
    prefix = setting.write("window", **dict(zip(("en", "docids"), zip(*rows, strict=True), strict=True)))
    command = [*DOCNMT, "translate", setting.checkpoint("public"), "-i", f"{prefix}.en", "--beam", 4]
    command += ["--max-len", setting.max_lens["public"]]
    documents, window = ["--docids", f"{prefix}.docids"], ["--context-window", 1]
    sides = {"sentences": documents, "window 1": documents + window, "window 1, as one document": window}
    results = setting.in_turn({name: command + flags for name, flags in sides.items()})
    alone = results["sentences"]["seconds"]
    return [
        {"side": name, "seconds": r["seconds"], "times as long": r["seconds"] / alone, "peak MB": r["peak MB"]}
        for name, r in results.items()
    ]


def start_up(setting: Setting) -> list[dict]:
    """All of `docnmt translate` with a public model, for one sentence and for the test set."""
    lines = lines_of(setting.corpus / "test", "en")
    texts = {"one sentence": [sorted(lines, key=len)[len(lines) // 2]], "test set": lines[:: setting.every]}
    commands = {"import torch": [sys.executable, "-c", "import torch"]}
    for name, text in texts.items():
        prefix = setting.write(name.replace(" ", "-"), en=text)
        commands[name] = [*DOCNMT, "translate", setting.checkpoint("public"), "-i", f"{prefix}.en"]
        commands[name] += ["--max-len", setting.max_lens["public"]]
    whole = {"test set": commands.pop("test set")}
    results = setting.in_turn(commands) | setting.in_turn(whole, repeats=1)
    return [{"side": name, "seconds": r["seconds"], "peak MB": r["peak MB"]} for name, r in results.items()]


def prepare(setting: Setting) -> list[dict]:
    """Learn a joint sentencepiece model, apply it and binarise, with every core."""
    prefix = setting.write("prepare", **{side: lines_of(setting.corpus / "train", side) for side in ("en", "fr")})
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
        "translate": lines_of(setting.corpus / "test", "en")[:: setting.every],
        "prepare": [*lines_of(setting.mono, "en"), ""],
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
                flags = [
                    setting.checkpoint("transformer"),
                    "--data",
                    data,
                    "--beam",
                    4,
                    "--max-len",
                    setting.max_lens["transformer"],
                    "-i",
                    f"{prefix}.en",
                ]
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
