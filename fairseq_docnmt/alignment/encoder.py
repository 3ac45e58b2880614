"""A multilingual sentence encoder in the layout of sentence-transformers, run by transformers on the CPU."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from fairseq_docnmt.alignment.sentences import Encoded, quantised, unit_length
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange import hub

_MODULES, _LIMITS = "modules.json", "sentence_bert_config.json"
_SMALL_FILES = [_MODULES, _LIMITS, *hub.SMALL_FILES, "vocab.txt", "merges.txt", "*_Pooling/*.json", "*_Dense/*.json"]
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean"}
_ACTIVATIONS: dict[str, Callable[[], torch.nn.Module]] = {"Tanh": torch.nn.Tanh, "Identity": torch.nn.Identity}
_MOST_TOKENS, _BATCH_TOKENS = 256, 1024
_DEPTH_OF_WORDS = 2 / 3
"""Later layers serve the sentence's vector, and blur its words."""


def load_encoder(name: str) -> "SentenceEncoder":
    """Load a folder, or a model of the hub. One that the cache holds whole needs no network."""
    if not Path(name).is_dir() and (folder := hub.cached_folder(name)):
        with suppress(UserError):
            return SentenceEncoder(str(folder))
    return SentenceEncoder(name)


class SentenceEncoder:
    """An `Encoder` from a name on the Hugging Face hub, or a folder."""

    def __init__(self, name: str) -> None:
        folder = Path(name) if Path(name).is_dir() else hub.download(name, _SMALL_FILES)
        if not (folder / _MODULES).is_file():
            raise _unfit(name, f"it has no {_MODULES}")
        with hub.quiet_transformers() as transformers, hub.reading(name):
            modules = _settings(folder / _MODULES)
            kinds = [module["type"].rpartition(".")[2] for module in modules]
            if kinds[:2] != ["Transformer", "Pooling"] or kinds[2:] not in _heads(len(kinds) - 2) or modules[0]["path"]:
                raise _unfit(name, f"its modules are {', '.join(kinds)}")
            self._pooling = _pooling(name, _settings(folder / modules[1]["path"] / hub.CONFIG))
            dense = [module["path"] for module, kind in zip(modules, kinds, strict=True) if kind == "Dense"]
            self._head = torch.nn.Sequential(*(_dense(name, folder, path) for path in dense))
            limits = _settings(folder / _LIMITS) if (folder / _LIMITS).exists() else {}
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **hub.OFFLINE)
            if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
                raise hub.incomplete(name, "it has no vocabulary")
        self._lowercases = bool(limits.get("do_lower_case"))
        self._most_tokens = min(limits.get("max_seq_length") or self._tokenizer.model_max_length, _MOST_TOKENS)
        self._model = hub.load_weights(name, folder, "AutoModel", _fastest_dtype(), unused=("pooler.",))

    def __call__(self, texts: Sequence[str]) -> list[Encoded]:
        distinct = list(dict.fromkeys(texts))
        shown = [text.lower() for text in distinct] if self._lowercases else distinct
        ids = {text: self._ids(each) for text, each in zip(distinct, shown, strict=True)}
        found: dict[str, Encoded] = {}
        total, is_shown = sum(map(len, ids.values())), sys.stderr.isatty()
        with tqdm(desc="reading", total=total, unit=" tokens", leave=False, disable=not is_shown) as bar:
            for batch in _batches(ids):
                found.update(zip(batch, self._encode([ids[text] for text in batch]), strict=True))
                bar.update(sum(len(ids[text]) for text in batch))
        return [found[text] for text in texts]

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer(text, truncation=True, max_length=self._most_tokens)["input_ids"]

    @torch.inference_mode()
    def _encode(self, ids: list[list[int]]) -> list[Encoded]:
        lengths = torch.tensor(list(map(len, ids)))
        padding = self._tokenizer.pad_token_id or 0
        tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, ids)), True, padding)  # [batch, time]
        mask = torch.arange(tokens.size(1)) < lengths[:, None]
        output = self._model(input_ids=tokens, attention_mask=mask.long(), output_hidden_states=True)
        states = output.last_hidden_state.float()  # [batch, time, width]
        pooled = states[:, 0] if self._pooling == "cls" else (states * mask[..., None]).sum(1) / lengths[:, None]
        sentences = unit_length(self._head(pooled).numpy())
        words = output.hidden_states[round(_DEPTH_OF_WORDS * (len(output.hidden_states) - 1))].float().numpy()
        encoded = []
        for sentence, own, length in zip(sentences, words, lengths.tolist(), strict=True):
            # The first and last tokens frame the sentence. They stand in only if the tokenizer has left nothing else.
            encoded.append(Encoded(sentence, quantised(own[1 : length - 1] if length > 2 else own[:1])))
        return encoded


def _batches(ids: dict[str, list[int]]) -> Iterator[list[str]]:
    waiting = sorted(ids, key=lambda text: -len(ids[text]))
    start = 0
    while start < len(waiting):
        size = max(1, _BATCH_TOKENS // max(1, len(ids[waiting[start]])))
        yield waiting[start : start + size]
        start += size


def _heads(count: int) -> list[list[str]]:
    return [["Dense"] * count, ["Dense"] * (count - 1) + ["Normalize"]]


def _pooling(name: str, settings: dict[str, Any]) -> str:
    flags = [key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_") and settings[key]]
    mode = settings.get("pooling_mode") or " and ".join(_POOLINGS.get(flag, flag) for flag in flags)
    if mode not in _POOLINGS.values():
        raise _unfit(name, f"it pools by {mode}")
    return mode


def _dense(name: str, folder: Path, path: str) -> torch.nn.Module:
    from safetensors.torch import load_file

    settings = _settings(folder / path / hub.CONFIG)
    activation = settings["activation_function"].rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise _unfit(name, f"it has the activation {activation}")
    for file in (f"{path}/model.safetensors", f"{path}/pytorch_model.bin"):
        folder = folder if Path(name).is_dir() else hub.download(name, [file])
        if (folder / file).exists():
            break
    weights = torch.load(folder / file, "cpu", weights_only=True) if file.endswith(".bin") else load_file(folder / file)
    linear = torch.nn.Linear(settings["in_features"], settings["out_features"], settings["bias"], device="meta")
    linear.load_state_dict({key.removeprefix("linear."): value.float() for key, value in weights.items()}, assign=True)
    return torch.nn.Sequential(linear, _ACTIVATIONS[activation]())


def _fastest_dtype() -> torch.dtype:
    """bfloat16 is several times as fast on a CPU that has instructions for it, and much slower on any other."""
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    return torch.bfloat16 if has_instructions() else torch.float32


def _settings(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _unfit(name: str, reason: str) -> UserError:
    return UserError(
        f"{name} cannot be the encoder: {reason}. Give a multilingual model of sentence-transformers that pools by "
        "its first token or by the mean, such as sentence-transformers/LaBSE."
    )
