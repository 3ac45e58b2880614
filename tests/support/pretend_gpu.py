"""A pretend CUDA device for a CPU-only torch. Tensors stay plain CPU tensors; a mark on the storage says 'on the GPU'."""

import collections
import contextlib
import sys
import types

import torch
import torch._dynamo  # dynamo must be imported before torch.cuda is patched
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

T, CUDA, aten = torch.Tensor, torch.device("cuda", 0), torch.ops.aten
S = types.SimpleNamespace(
    ambient=False,
    tape=None,
    kernels=0,
    graphs=0,
    replays=0,
    syncs=collections.Counter(),
    ops=collections.Counter(),
    unaligned=0,
    sdpa=0,
)
SYNCS = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "unique_consecutive", "unique_dim", "equal"}
NO_KERNEL = {
    "empty",
    "empty_like",
    "empty_strided",
    "new_empty",
    "_unsafe_view",
    "detach",
    "_local_scalar_dense",
    "resize_",
}


def on(t):
    with torch._C.DisableTorchFunction():
        return t.layout == torch.strided and getattr(t.untyped_storage(), "gpu", False)


def mark(t, value=True):
    with torch._C.DisableTorchFunction():
        t.untyped_storage().gpu = value
    return t


def tensors(x):
    return [t for t in tree_leaves(x) if isinstance(t, T)]


def sync(kind):
    f = sys._getframe(1)
    while f and ("pretend_gpu" in f.f_code.co_filename or "/torch/" in f.f_code.co_filename):
        f = f.f_back
    where = f"{'/'.join(f.f_code.co_filename.split('/')[-2:])}:{f.f_lineno}" if f else "?"
    if S.tape is not None:
        raise RuntimeError(f"{kind} at {where} is not permitted while a graph is being captured")
    S.syncs[f"{kind} {where}"] += 1


def is_cuda(d):
    return isinstance(d, int) or (d is not None and torch.device(d).type == "cuda")


class Dispatch(TorchDispatchMode):
    def __torch_dispatch__(self, func, _, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        ins = tensors((args, kwargs))
        gpu = any(map(on, ins))
        host = [t for t in ins if not on(t) and t.dim()]
        if name == "lift_fresh":
            if S.ambient and args[0].dim():
                sync("host-to-device")
                return mark(func(*args))
            return func(*args)
        if name == "copy_" and on(args[0]) != on(args[1]):
            if args[1].dim() or on(args[1]):
                sync("copy")
        elif gpu and host:
            if (
                name.startswith("index")
                and name in ("index", "index_put_")
                and on(args[0])
                and all(t.dtype in (torch.long, torch.bool) for t in host)
            ):
                sync("host-to-device")
            else:
                raise RuntimeError(f"Expected all tensors to be on the same device in {func}")
        if gpu and (name in SYNCS or func is aten.repeat_interleave.Tensor):
            sync(name)
        elif gpu and name in ("index", "index_put_") and any(t.dtype == torch.bool for t in tensors(args[1])):
            is_masked_fill = name == "index_put_" and args[2].numel() == 1
            if not is_masked_fill:
                sync("boolean index")
        out = func(*args, **kwargs)
        if gpu or (S.ambient and not ins):
            fresh = [t for t in tensors(out) if not any(t.untyped_storage() is i.untyped_storage() for i in ins)]
            for t in fresh:
                mark(t)
            if not func.is_view and name not in NO_KERNEL and (fresh or func._schema.is_mutable):
                S.kernels += 1
                S.ops[name] += 1
                if S.tape is not None:

                    def freeze(t):
                        return t.detach() if on(t) else t.clone()

                    S.tape.append(
                        (
                            func,
                            *tree_map_only(T, freeze, (args, kwargs)),
                            None if func._schema.is_mutable else [t.detach() for t in tensors(out)],
                        )
                    )
        return out


def move(t, to_gpu, non_blocking=False):
    if on(t) == to_gpu:
        return t
    if not non_blocking:
        sync("host-to-device" if to_gpu else "device-to-host")
    kernels = S.kernels
    out = mark(t.clone(), to_gpu)
    S.kernels = kernels
    return out


class Function(TorchFunctionMode):
    def __torch_function__(self, func, _, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__":
            p = getattr(func.__self__, "__name__", "")
            if p in ("device", "is_cuda", "is_cpu") and on(args[0]):
                return {"device": CUDA, "is_cuda": True, "is_cpu": False}[p]
            return func(*args)
        if name in ("_parse_to", "device", "_shape_as_tensor"):  # the last returns a CPU tensor on any device
            return func(*args, **kwargs)
        if name in ("cuda", "cpu"):
            return move(args[0], name == "cuda")
        if name == "pin_memory":
            return args[0]
        if name in ("numpy", "__array__") and on(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name == "tolist" and on(args[0]):
            sync("tolist")
        if name in ("to", "type_as"):
            t, dtype, where = args[0], kwargs.get("dtype"), kwargs.get("device")
            for a in args[1:]:
                if isinstance(a, T):
                    dtype, where = a.dtype, "cuda" if on(a) else "cpu"
                elif isinstance(a, torch.dtype):
                    dtype = a
                elif a is not None and not isinstance(a, bool):
                    where = a
            t = t.to(dtype or t.dtype, copy=kwargs.get("copy", False))
            return t if where is None else move(t, is_cuda(where), kwargs.get("non_blocking", False))
        where = kwargs.get("device")
        if where is not None:
            kwargs["device"] = "cpu"
        saved, S.ambient = S.ambient, is_cuda(where) if where is not None else any(map(on, tensors((args, kwargs))))
        if name == "scaled_dot_product_attention" and S.ambient:
            S.sdpa += 1
            m = args[3] if len(args) > 3 else None
            S.unaligned += m is not None and any(s % 8 for s in m.stride()[:-1])
        try:
            out = func(*args, **kwargs)
            if where is not None or name in ("new", "new_tensor"):
                for t in tensors(out):
                    if on(t) != S.ambient:
                        out = move(t, S.ambient)
            return out
        finally:
            S.ambient = saved


class Graph:
    def replay(self):
        S.replays += 1
        S.kernels += 1
        with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad(), torch._C._DisableAutocast():
            for func, args, kwargs, outs in self.tape:
                new = func(*args, **kwargs)
                for old, value in zip(outs or [], tensors(new), strict=False):
                    old.copy_(value)


@contextlib.contextmanager
def capture(graph, **_):
    sync("graph capture")
    S.graphs += 1
    graph.tape = S.tape = []
    try:
        yield
    finally:
        S.tape = None


def install():
    c, nothing = torch.cuda, lambda *a, **k: None
    stream = type("Stream", (), {"wait_stream": nothing})()
    patches = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "get_device_name": lambda *a: "A pretend GPU",
        "current_device": lambda: 0,
        "is_bf16_supported": lambda *a, **k: True,
        "max_memory_allocated": lambda *a: 0,
        "get_device_capability": lambda *a: (9, 0),
        "is_current_stream_capturing": lambda: S.tape is not None,
        "get_device_properties": lambda *a: types.SimpleNamespace(
            name="pretend", major=9, minor=0, total_memory=1 << 36
        ),
        "get_rng_state": lambda *a: torch.get_rng_state(),
        "Stream": type(stream),
        "current_stream": lambda *a: stream,
        "stream": lambda s: contextlib.nullcontext(),
        "CUDAGraph": Graph,
        "graph": capture,
    }
    for n in [
        "set_device",
        "empty_cache",
        "reset_peak_memory_stats",
        "manual_seed",
        "manual_seed_all",
        "set_rng_state",
        "synchronize",
        "graph_pool_handle",
    ]:
        patches[n] = nothing
    for n, v in patches.items():
        setattr(c, n, v)
    torch.accelerator.is_available = lambda: False  # Or a CUDA build's loader pins memory, in a thread that we miss.
    torch.cuda.amp.common.amp_definitely_not_available = lambda: False
    init = torch.amp.autocast.__init__
    torch.amp.autocast.__init__ = lambda self, device_type, *a, **k: init(self, "cpu", *a, **k)
    Function().__enter__()
    Dispatch().__enter__()


def reset():
    S.kernels = S.graphs = S.replays = S.unaligned = S.sdpa = 0
    S.syncs.clear()
    S.ops.clear()
