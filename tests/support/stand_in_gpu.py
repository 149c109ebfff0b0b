"""A second device that computes on the CPU, and refuses what a GPU would refuse.

Its tensors claim to be on `meta`, but hold numbers. They cannot meet a CPU tensor in one
operation or be read by NumPy, and as on Apple's GPU they cannot be float64.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
_ATEN = torch.ops.aten
_MAY_MIX = (_ATEN.copy_.default, _ATEN.index.Tensor, _ATEN._index_put_impl_.default)


class _There(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("The stand-in GPU has no float64.")
        made = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(),
            dtype=values.dtype, device=DEVICE,
        )  # fmt: skip
        made.values_here = values
        return made

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})

    def __deepcopy__(self, memo):
        copy = _There(self.values_here.clone())
        copy.__dict__ |= {k: v for k, v in self.__dict__.items() if k != "values_here"}
        return memo.setdefault(id(self), copy)


def _run(function, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    there = any(isinstance(x, _There) for x in tensors)
    if not there and kwargs.get("device") != DEVICE:
        return function(*args, **kwargs)
    if function.namespace == "mkldnn":
        raise NotImplementedError(f"{function} runs on the CPU only.")
    mixed = there and any(not isinstance(x, _There) and x.ndim for x in tensors)
    if mixed and (function not in _MAY_MIX or not isinstance(args[0], _There)):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {function}.")
    plain, options = tree_map_only(_There, lambda x: x.values_here, (args, kwargs))
    if kwargs.get("device") is not None:
        options["device"] = torch.device("cpu")
    result = function(*plain, **options)
    if kwargs.get("device") not in (None, DEVICE):
        return result
    result = tree_map_only(torch.Tensor, _There, result)
    return return_and_correct_aliasing(function, args, kwargs, result)


class StandInGpu(TorchDispatchMode):
    """Notes how many `images` each layer gets there, and has the memory for `room` at once."""

    def __init__(self, room=10**9):
        super().__init__()
        self.room, self.images = room, []

    @classmethod
    def _should_skip_dynamo(cls):
        """Or torch would import its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function in (_ATEN.addmm.default, _ATEN.convolution.default):
            inputs = args[function == _ATEN.addmm.default]
            if isinstance(inputs, _There):
                if len(inputs) > self.room:
                    raise torch.OutOfMemoryError("The stand-in GPU is out of memory.")
                self.images.append(len(inputs))
        return _run(function, args, kwargs or {})
