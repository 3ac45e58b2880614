"""LoRA training of a T5 with transformers and peft, on batches sorted by length. It logs as fairseq-train does."""

import argparse
import json
import math
import random
import time
from pathlib import Path

import peft
import torch
import transformers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="a folder of `docnmt export --to huggingface`")
parser.add_argument("prefix")
parser.add_argument("--device")
for name in ("max-tokens", "updates", "interval"):
    parser.add_argument(f"--{name}", type=int)
args = parser.parse_args()

tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
prompt = json.loads((args.model / "pipeline.json").read_text())["prompt"]
sources, targets = (Path(f"{args.prefix}.{side}").read_text("utf-8").split("\n")[:-1] for side in ("en", "fr"))
pairs = zip(tokenizer([prompt + line for line in sources]).input_ids, tokenizer(targets).input_ids, strict=True)
batches, longest = [[]], 0
for pair in sorted(pairs, key=lambda pair: tuple(map(len, pair))):
    longest = max(longest, *map(len, pair))
    if batches[-1] and (len(batches[-1]) + 1) * longest > args.max_tokens:
        batches.append([])
        longest = max(map(len, pair))
    batches[-1].append(pair)

model = transformers.AutoModelForSeq2SeqLM.from_pretrained(args.model, dropout_rate=0.0)
model = peft.get_peft_model(model, peft.LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"))
model.to(args.device).train()
optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], 5e-4, fused=True)
start, tokens = time.perf_counter(), 0
for update, batch in enumerate(random.Random(0).choices(batches, k=args.updates), 1):
    inputs, labels = (
        torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, side)), True, padding).to(args.device)
        for side, padding in zip(zip(*batch, strict=True), (tokenizer.pad_token_id, -100), strict=True)
    )
    with torch.autocast(args.device, torch.bfloat16, enabled=args.device == "cuda"):
        loss = model(input_ids=inputs, attention_mask=inputs.ne(tokenizer.pad_token_id), labels=labels).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    tokens += sum(len(target) for _, target in batch)
    if update % args.interval == 0:
        bits = loss.item() / math.log(2)
        speed = {"wpb": tokens / args.interval, "wps": tokens / (time.perf_counter() - start)}
        print(json.dumps({"epoch": 1, "update": update, "loss": bits, **speed}))
        start, tokens = time.perf_counter(), 0
