"""Finding and reading a Hugging Face model. No code of its repository runs, and only weights are unpickled."""

import json
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import torch

from fairseq_docnmt.errors import UserError
from fairseq_docnmt.exchange.families import FAMILIES, Family
from fairseq_docnmt.process import keeping_process_settings

if TYPE_CHECKING:
    from transformers import PreTrainedModel

CONFIG, GENERATION_CONFIG = "config.json", "generation_config.json"
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("added_tokens.json", "vocab.json", "target_vocab.json"),
    *sorted({name for family in FAMILIES.values() for name in family.subword_files}),
)
SMALL_FILES = (CONFIG, GENERATION_CONFIG, *TOKENIZER_FILES)
_WEIGHT_FILES = ("model*.safetensors*", "pytorch_model*.bin*")
"""In order of preference. Each pattern takes in shards and their index."""
OFFLINE = {"local_files_only": True, "trust_remote_code": False}


@contextmanager
def quiet_transformers() -> Iterator[ModuleType]:
    """The library, with its remarks on loading turned off for the length of the block."""
    if sys.version_info < (3, 11):
        raise UserError(
            "Hugging Face models need transformers 5.27, which needs Python 3.11 or later. Import or export there; "
            "the checkpoint then works here too."
        )
    if not all(find_spec(name) for name in ("transformers", "google")) or not find_spec("google.protobuf"):
        raise UserError("Hugging Face models need transformers. Install it with `pip install transformers protobuf`.")
    with keeping_process_settings():
        import transformers
        from transformers.utils import logging

        verbosity = logging.get_verbosity()
        hook = logging.set_tqdm_hook(lambda bar, args, keywords: bar(*args, **{**keywords, "disable": True}))
        logging.set_verbosity_error()
        try:
            yield transformers
        finally:
            logging.set_verbosity(verbosity)
            logging.set_tqdm_hook(hook)


def fetch_settings(name: str) -> Path:
    """The model's folder, with all but its weights, so that a mistake shows before the long download."""
    return Path(name) if Path(name).is_dir() else download(name, list(SMALL_FILES))


def open_family(folder: Path, name: str) -> Family:
    with quiet_transformers() as transformers, reading(name):
        if not (folder / CONFIG).exists():
            raise incomplete(name, f"it has no {CONFIG}")
        settings = json.loads((folder / CONFIG).read_bytes())
        kind = settings.get("model_type")
        if kind not in FAMILIES or "quantization_config" in settings:
            what = "a quantised model" if kind in FAMILIES else f"of the family {kind}"
            raise UserError(
                f"{name} is {what}, which cannot be imported. These can, with plain weights: Marian (OPUS-MT), M2M100, "
                "NLLB, mBART, T5 and MADLAD-400."
            )
        # Without its files, transformers would make a tokenizer that knows no word.
        missing = [file for file in FAMILIES[kind].subword_files if not (folder / file).exists()]
        if missing and not (folder / "tokenizer.json").exists():
            raise incomplete(name, f"it has no {missing[0]}")
        config = transformers.AutoConfig.from_pretrained(folder, **OFFLINE)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **OFFLINE)
        # Older folders keep these settings in config.json.
        generation = folder / (GENERATION_CONFIG if (folder / GENERATION_CONFIG).exists() else CONFIG)
        return FAMILIES[kind](config, tokenizer, name, json.loads(generation.read_bytes()))


def load_model(family: Family, folder: Path) -> "PreTrainedModel":
    """In float32. Unless the family was opened under the folder's own name, its weights are downloaded first."""
    return load_weights(family.name, folder, family.model_class, torch.float32)


def load_weights(
    name: str, folder: Path, model_class: str, dtype: torch.dtype, unused: tuple[str, ...] = ()
) -> "PreTrainedModel":
    """Load a class of transformers, after any download. Only weights whose names start as in `unused` may be absent."""
    for pattern in _WEIGHT_FILES:
        folder = folder if Path(name).is_dir() else download(name, [pattern])
        if any(folder.glob(pattern)):
            break
    else:
        raise incomplete(name, "it has no model.safetensors or pytorch_model.bin")
    with quiet_transformers() as transformers, reading(name), torch.random.fork_rng(devices=[]):
        # A config.json may name an attention kernel to download and run, so the plain one is set here.
        safely = {"weights_only": True, "attn_implementation": "eager", **OFFLINE}
        load = getattr(transformers, model_class).from_pretrained
        model, report = load(folder, dtype=dtype, output_loading_info=True, **safely)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise incomplete(name, f"it lacks {len(missing)} weights, such as {missing[0]}")
    return model.eval()


def cached_folder(name: str) -> Path | None:
    """Return the folder in which the hub's cache has some or all of a model, without asking the network."""
    with quiet_transformers():
        from huggingface_hub import errors, try_to_load_from_cache

        try:
            config = try_to_load_from_cache(name, CONFIG)
        except errors.HFValidationError:
            return None
    return Path(config).parent if isinstance(config, str) else None


def download(name: str, patterns: list[str]) -> Path:
    """Return a model's folder in the hub's cache, with the files that match these patterns."""
    with quiet_transformers():
        from huggingface_hub import errors, snapshot_download
        from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars, httpx

        keeps_bars = sys.stderr.isatty() or are_progress_bars_disabled()
        try:
            with nullcontext() if keeps_bars else disable_progress_bars():
                return Path(snapshot_download(name, allow_patterns=patterns))
        except errors.HFValidationError:
            raise UserError(f"{name} is neither a folder nor the name of a Hugging Face model. Check it.") from None
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, httpx.TransportError) as error:
            refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
            if isinstance(refusal, errors.HfHubHTTPError) and refusal.response.status_code in (401, 403, 404):
                raise UserError(
                    f"{name} is not a folder, and the Hugging Face hub has no open model of that name. Check the "
                    "spelling; for a private or gated model, run `hf auth login`."
                ) from None
            raise UserError(
                f"{name} is not a folder, and the Hugging Face hub cannot be reached. Check the network, or download "
                "the model elsewhere and give its folder."
            ) from None


def incomplete(name: str, reason: str) -> UserError:
    return UserError(f"{name} is incomplete or damaged: {reason}. Download it again, whole.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn any failure to read a model's files into a message that names the model."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # A damaged file can fail in any way.
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise UserError(
                f"{name} holds objects other than weights, and loading them could run code, so it is refused."
            ) from None
        raise incomplete(name, str(error).strip().partition("\n")[0].rstrip(".") or repr(error)) from None
