"""Workarounds for fairseq and torch. Numbers are issues of facebookresearch/fairseq."""

import argparse
import atexit
import collections
import functools
import gc
import os
import queue
import re
import shutil
import struct
import sys
import threading
import typing
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any

import fairseq
import numpy as np
import omegaconf
import torch
from fairseq.data import data_utils
from fairseq.data.indexed_dataset import MMapIndexedDataset
from fairseq.data.iterators import BackgroundConsumer
from fairseq.dataclass.configs import FairseqConfig
from fairseq.distributed.utils import _TensorPlaceholder
from fairseq.file_io import PathManager
from fairseq.hub_utils import GeneratorHubInterface
from fairseq.logging import meters

from fairseq_docnmt.atomic import atomic_file
from fairseq_docnmt.errors import UserError, discard_output, explain
from fairseq_docnmt.process import hide_deprecations

NOT_UTF8 = "The input is not UTF-8 text. Convert it, for example with `iconv -f ITS_ENCODING -t UTF-8`."
_INDEX_HEADER, _INDEX_BYTES_A_SENTENCE = struct.Struct("<9sQBQ"), 12
_SECONDS_FOR_A_BATCH = 2


@functools.cache
def install() -> None:
    """Install the workarounds that fairseq's loading and saving need, and some that only its own commands get."""
    if "fairseq_cli" in sys.modules:
        hide_deprecations()
        sys.excepthook = functools.partial(_report_without_traceback, sys.excepthook)
        os.environ.setdefault("HYDRA_FULL_ERROR", "1")  # Or hydra prints a traceback before that hook is reached.
        data_utils.batch_by_size = functools.partial(_with_last_batch, data_utils.batch_by_size)
        atexit.register(_stop_loading_batches)
        gc.freeze()  # Or every full collection, the last at exit, walks through all that torch and fairseq imported.
    if tuple(map(int, re.findall(r"\d+", fairseq.__version__)[:3])) < (0, 12, 3):
        raise UserError(
            f"fairseq {fairseq.__version__} lacks hooks that fairseq_docnmt needs. On Python 3.11 or later install "
            "fairseq-fixed==0.12.3.1; on 3.10, fairseq 0.12.3 from conda-forge."
        )
    _allow_checkpoint_classes()
    PathManager.copy = staticmethod(functools.partial(_copy_whole, PathManager.copy))
    GeneratorHubInterface.__init__ = functools.partialmethod(_with_pipeline, GeneratorHubInterface.__init__)


def _with_last_batch(stock_batches: Callable[..., list[np.ndarray]], indices: Any, *args: Any, **kwargs: Any) -> Any:
    """fairseq's tasks drop the last batch, with the longest sentences, unless its size is a multiple of 8 (#5036)."""
    indices = indices if isinstance(indices, np.ndarray) else np.fromiter(indices, dtype=np.int64)
    batches = stock_batches(indices, *args, **kwargs)
    dropped = indices[sum(map(len, batches)) :]
    return [*batches, dropped] if len(dropped) else batches


def _stop_loading_batches() -> None:
    """fairseq leaves its threads reading ahead. One that is inside torch as Python ends aborts the process."""
    for thread in threading.enumerate():
        if isinstance(thread, BackgroundConsumer):
            thread._max_len, thread._queue.maxsize = 0, sys.maxsize  # It ends after this batch, and has room for it.
            with suppress(queue.Empty):
                thread._queue.get_nowait()  # Wakes it, if it waits for room.
            thread.join(_SECONDS_FOR_A_BATCH)
            if isinstance(thread._source, torch.utils.data.DataLoader):
                thread._source._iterator = None  # Ends its workers, and the thread that pins memory.


def _with_pipeline(hub: GeneratorHubInterface, stock_init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    """`from_pretrained` never asks the task for its subwords, and so would take each word for one token."""
    stock_init(hub, *args, **kwargs)
    if hub.bpe is None and hub.tokenizer is None and hasattr(hub.task, "text_codec"):
        hub.bpe = hub.task.text_codec()


def _report_without_traceback(
    fallback: Callable[..., None], kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    # A spawned worker's error reaches its parent as the text of a traceback.
    _, _, from_worker = str(error).rpartition(f"\n{UserError.__module__}.{UserError.__name__}: ")
    worker_message = from_worker.strip() if from_worker != str(error) else None
    message = explain(error) or worker_message
    if isinstance(error, UnicodeDecodeError) and "fairseq_cli.interactive" in sys.modules:
        message = NOT_UTF8
    if isinstance(error, KeyboardInterrupt | BrokenPipeError):
        discard_output()
    elif message:
        print(f"error: {message}", file=sys.stderr)
    else:
        fallback(kind, error, traceback)


def _allow_checkpoint_classes() -> None:
    """Since torch 2.6, checkpoints load only if each class in them is allowed (#5610). None of these runs code."""
    reconstruct = np.zeros(0).__reduce__()[0]
    bleu_statistics = [np.ndarray, np.dtype, reconstruct, type(np.dtype(np.int64)), type(np.dtype(np.float64))]
    meter_classes = (meters.AverageMeter, meters.TimeMeter, meters.StopwatchMeter)
    older_names = [(meter, f"fairseq.meters.{meter.__name__}") for meter in meter_classes]
    older_names.append((reconstruct, "numpy.core.multiarray._reconstruct"))
    broadcast_on_resume = [
        *(_TensorPlaceholder, omegaconf.DictConfig, omegaconf.ListConfig, omegaconf.AnyNode),
        *(omegaconf.base.ContainerMetadata, omegaconf.base.Metadata),
        *(typing.Any, collections.defaultdict, dict, list, int),
    ]
    allowed: list[Any] = [argparse.Namespace, *bleu_statistics, *meter_classes, *older_names, *broadcast_on_resume]
    torch.serialization.add_safe_globals(allowed)


@contextmanager
def hiding_deprecations() -> Iterator[None]:
    """Hide those warnings for one call of a library function."""
    with warnings.catch_warnings():
        hide_deprecations()
        yield


def require_free_name(registry: Mapping[str, type], name: str) -> None:
    """fairseq silently keeps the first class that is registered under a name."""
    if name in registry and not registry[name].__module__.startswith("fairseq_docnmt."):
        raise UserError(
            f"{registry[name].__module__} has already registered {name} with fairseq. Load only one of the two plugins."
        )


def _copy_whole(stock_copy: Callable[..., Any], src_path: str, dst_path: str, overwrite: bool = False) -> Any:
    """fairseq copies onto checkpoint_last.pt in place, so a kill can leave it truncated."""
    if "://" in f"{src_path}{dst_path}":
        return stock_copy(src_path, dst_path, overwrite)
    with atomic_file(dst_path, keeps_links=False) as partial:
        shutil.copyfile(src_path, partial)
    return True


def command_config(task_config: object) -> FairseqConfig | None:
    """Return all settings of the running fairseq command, if any. A task is handed only its own."""
    root = task_config._get_root() if isinstance(task_config, omegaconf.DictConfig) else None
    return root if root is not None and "checkpoint" in root else None


def early_stopping_state() -> dict[str, Any]:
    """fairseq keeps the count for --patience on a function, and so forgets it on resuming (#3531)."""
    for name in ("__main__", "fairseq_cli.train"):
        function = getattr(sys.modules.get(name), "should_stop_early", None)
        if function:
            return vars(function)
    return {}


def write_index(path: Path, sizes: np.ndarray, dtype: type) -> None:
    """Write fairseq's index, without its writer's Python list of one integer object a sentence."""
    with MMapIndexedDataset.Index.writer(str(path), dtype) as writer:
        writer._get_pointers = lambda _: (np.cumsum(sizes, dtype=np.int64) - sizes) * np.dtype(dtype).itemsize
        writer.write(sizes)


def short_file_of(prefix: str) -> Path | None:
    """Return the file of a binarised text that is not whole, if any. fairseq would notice only on reaching its end."""
    index, tokens, magic = Path(f"{prefix}.idx"), Path(f"{prefix}.bin"), MMapIndexedDataset.Index._HDR_MAGIC
    if not (index.exists() and tokens.exists()):
        return None
    with open(index, "rb") as file:
        header = file.read(_INDEX_HEADER.size)
    if len(header) < _INDEX_HEADER.size:
        return index
    found, _, _, sentences = _INDEX_HEADER.unpack(header)
    if found != magic:  # One of fairseq's other formats.
        return None
    if index.stat().st_size < _INDEX_HEADER.size + _INDEX_BYTES_A_SENTENCE * sentences:
        return index
    whole = MMapIndexedDataset.Index(str(index))
    size = int(whole.sizes.sum(dtype=np.int64)) * np.dtype(whole.dtype).itemsize
    return tokens if tokens.stat().st_size < size else None


def upgrade_weights(weights: dict[str, torch.Tensor]) -> None:
    """Bring the weights of older fairseq releases to today's layout, in place."""
    # The encoder fast path of 0.12.2 stored unused copies of each layer's weights (#4858).
    unused = re.compile(r"encoder\.layers\.\d+\.(in_proj|out_proj|fc1|fc2)_(weight|bias)")
    for name in list(filter(unused.fullmatch, weights)):
        del weights[name]
    # The fconv models of 2017 normalised their decoder's convolutions over time, not over output channels. fairseq
    # has a conversion, which it never calls (#4680).
    if "decoder.fc1.weight_v" in weights and weights.get("decoder.version", torch.ones(1)).item() < 2:
        for name in [name for name in weights if re.fullmatch(r"\w+\.convolutions\.\d+\.weight_v", name)]:
            length = name.removesuffix("v") + "g"
            if weights[length].size(2) == 1:
                weights[name] = torch._weight_norm(weights[name].float(), weights[length].float(), 0)
                weights[length] = torch.norm_except_dim(weights[name], 2, 2)
        weights["decoder.version"] = torch.tensor([2.0])
