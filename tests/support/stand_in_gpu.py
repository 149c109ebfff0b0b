"""A stand-in for a GPU. It computes on the CPU, and refuses what a real GPU would refuse.

Its tensors claim to be on the device `meta`, but hold numbers. They cannot be mixed with CPU
tensors in one operation, or be read by NumPy. As on Apple's GPU, they cannot be float64.

A device can only be imitated through torch's private dispatch interface. The package itself uses
none of it.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
_ATEN = torch.ops.aten
# As on a real GPU, these accept a CPU tensor as the source or as the index.
_MAY_MIX_DEVICES = (_ATEN.copy_.default, _ATEN.index.Tensor, _ATEN._index_put_impl_.default)


class _GpuTensor(torch.Tensor):
    """A tensor on the stand-in. Its numbers are in an ordinary tensor, `cpu_values`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("The stand-in GPU has no float64.")
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(),
            dtype=values.dtype, device=DEVICE,
        )  # fmt: skip
        tensor.cpu_values = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})

    def __deepcopy__(self, memo):
        copy = _GpuTensor(self.cpu_values.clone())
        copy.__dict__ |= {k: v for k, v in self.__dict__.items() if k != "cpu_values"}
        return memo.setdefault(id(self), copy)


def _run(function, args, kwargs):
    """Run one torch operation on the CPU, and put its result where a GPU would have put it."""
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    uses_gpu = any(isinstance(x, _GpuTensor) for x in tensors)
    if not uses_gpu and kwargs.get("device") != DEVICE:
        return function(*args, **kwargs)
    if function.namespace == "mkldnn":
        raise NotImplementedError(f"{function} runs on the CPU only.")
    mixed = uses_gpu and any(not isinstance(x, _GpuTensor) and x.ndim for x in tensors)
    if mixed and (function not in _MAY_MIX_DEVICES or not isinstance(args[0], _GpuTensor)):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {function}.")
    cpu_args, cpu_kwargs = tree_map_only(_GpuTensor, lambda x: x.cpu_values, (args, kwargs))
    if kwargs.get("device") is not None:
        cpu_kwargs["device"] = torch.device("cpu")
    result = function(*cpu_args, **cpu_kwargs)
    if kwargs.get("device") not in (None, DEVICE):
        return result
    result = tree_map_only(torch.Tensor, _GpuTensor, result)
    return return_and_correct_aliasing(function, args, kwargs, result)


class StandInGpu(TorchDispatchMode):
    """Switches the stand-in on, as a context manager.

    `images` lists the batch size of every linear or convolutional layer that ran on it. A batch of
    more than `room` images runs out of memory.
    """

    def __init__(self, room=10**9):
        super().__init__()
        self.room, self.images = room, []

    @classmethod
    def _should_skip_dynamo(cls):
        """Without this, torch would import its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function in (_ATEN.addmm.default, _ATEN.convolution.default):
            inputs = args[function == _ATEN.addmm.default]
            if isinstance(inputs, _GpuTensor):
                if len(inputs) > self.room:
                    raise torch.OutOfMemoryError("The stand-in GPU is out of memory.")
                self.images.append(len(inputs))
        return _run(function, args, kwargs or {})
