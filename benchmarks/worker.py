"""One side of a decoding benchmark, in a process of its own. The stock side never imports the plugin.

Each line of input asks for a pass over tokenised sentences, sorted by length. Each line of output answers one.
"""

import json
import logging
import sys
import time
from pathlib import Path


def stock(side):
    import torch
    from fairseq import checkpoint_utils
    from fairseq.data.data_utils import collate_tokens
    from fairseq.sequence_generator import SequenceGenerator

    models, _, task = checkpoint_utils.load_model_ensemble_and_task(side["models"], {"data": side["data"]})
    for model in models:
        model.make_generation_fast_(beamable_mm_beam_size=side["beam"])
        model.to(side["device"], getattr(torch, side["dtype"]))
    generator = SequenceGenerator(models, task.target_dictionary, beam_size=side["beam"], max_len_b=side["max_len"])
    symbols, index = task.target_dictionary.symbols, task.source_dictionary.index

    def translate(batch):
        rows = [torch.tensor([*map(index, tokens), 2]) for tokens in batch]
        inputs = {
            "src_tokens": collate_tokens(rows, 1, left_pad=True),
            "src_lengths": torch.tensor(list(map(len, rows))),
        }
        found = generator.generate(
            models, {"net_input": {key: value.to(side["device"]) for key, value in inputs.items()}}
        )
        return [[symbols[i] for i in best["tokens"].tolist()[:-1]] for best, *_ in found]

    return translate


def transformers(side):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    (folder,), framing = side["models"], side["framing"]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSeq2SeqLM.from_pretrained(folder).to(side["device"], getattr(torch, side["dtype"]))
    beyond_the_tokenizer = range(len(tokenizer), model.config.vocab_size)
    never = sorted({*tokenizer.convert_tokens_to_ids(framing["never_written"]), *beyond_the_tokenizer})
    search = {"num_beams": side["beam"], "early_stopping": True, "length_penalty": 1.0, "suppress_tokens": never}

    def translate(batch):
        ids = [
            tokenizer.convert_tokens_to_ids([*framing["source_start"], *row, *framing["source_end"]]) for row in batch
        ]
        inputs = tokenizer.pad({"input_ids": ids}, return_tensors="pt").to(side["device"])
        found = model.generate(**inputs, **search, max_new_tokens=side["max_len"])
        return [tokenizer.convert_ids_to_tokens(row, skip_special_tokens=True) for row in found.tolist()]

    return translate


def _translator(side, **options):
    from fairseq_docnmt import Translator, tune_process

    tune_process()  # As our commands do.
    keys = ("data", "beam", "dtype", "int8", "cuda_graphs", "max_len", "prune")
    options |= {key: side[key] for key in keys if key in side}
    return Translator.load(side["models"], cpu=side["device"] == "cpu", **options)


def ours(side):
    import numpy as np

    from fairseq_docnmt.data.examples import Example

    translator = _translator(side, bare=True)
    source, target = (language.dictionary for language in translator.ensemble.languages.sides)
    decode = translator.search.decode_all if side.get("own_batches") else translator.search.decode

    def translate(batch):
        found = decode([Example(np.array([*map(source.index, tokens), 2])) for tokens in batch])
        return [[target.symbols[i] for i in best["tokens"].tolist()[:-1]] for best, *_ in found]

    return translate


def whole_translator(side):
    logging.disable(logging.WARNING)  # Its findings.
    translator = _translator(side)
    as_text = translator.ensemble.languages.source.pipeline.decode
    return lambda batch: translator.translate([list(map(as_text, batch))])[0]


def ctranslate2(side):
    import ctranslate2

    precision = "int8" if side.get("int8") else side["dtype"]
    translator = ctranslate2.Translator(
        side["models"][0], side["device"], compute_type=precision, intra_threads=side["threads"]
    )
    framing = side["framing"] or {"source_start": [], "source_end": [], "never_written": []}
    search = {"beam_size": side["beam"], "max_decoding_length": side["max_len"]}
    search["disable_unk"] = "<unk>" in framing["never_written"]

    def translate(batch):
        framed = [[*framing["source_start"], *tokens, *framing["source_end"]] for tokens in batch]
        return [result.hypotheses[0] for result in translator.translate_batch(framed, **search)]

    return translate


def peak_megabytes(side):
    if side["device"] == "cuda":
        return sys.modules["torch"].cuda.max_memory_allocated() >> 20 if side["kind"] != "ctranslate2" else None
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    start, side = time.perf_counter(), json.loads(sys.argv[1])
    kinds = {"stock fairseq": stock, "transformers": transformers, "ctranslate2": ctranslate2}
    translate = (kinds | {"ours": ours, "translate": whole_translator})[side["kind"]](side)
    print(json.dumps({"seconds": time.perf_counter() - start}), file=answers, flush=True)
    for request in map(json.loads, sys.stdin):
        sentences, size, start = (
            request["sentences"],
            request["batch"] or len(request["sentences"]),
            time.perf_counter(),
        )
        outputs = [tokens for at in range(0, len(sentences), size) for tokens in translate(sentences[at : at + size])]
        answer = {"seconds": time.perf_counter() - start, "outputs": outputs, "peak": peak_megabytes(side)}
        print(json.dumps(answer), file=answers, flush=True)
