"""A network as small as LeNet, as a few matrix products with their own way back.

torch's kernels fill their vectors with channels, of which such a network has too few, and autograd
takes longer than the arithmetic. Here values are (features, n), with the batch innermost, and
gradients are (k, features, n), so that k of them go back together.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from duckrabbit.models.base.classifier import Classifier
from duckrabbit.synthesis.gradients.packed import is_plain

Back = Callable[[Tensor], Tensor]
Link = Callable[[Tensor], tuple[Tensor, Back]]
_MOST_CHANNELS = 8


def make_chain(model: Classifier) -> None:
    """Replace the network by its `Chain`, or raise `ValueError` if that cannot be done."""
    if type(model.network) is not nn.Sequential:
        raise ValueError("The network is no sequence of layers.")
    model.network = Chain(list(_links(list(model.network), torch.Size(model.shape))))


class Chain(nn.Module):
    """Takes and returns what the network did."""

    def __init__(self, links: Sequence[Link]) -> None:
        super().__init__()
        self._links = links

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = _Through.apply(images, self)
        return logits

    def with_way_back(self, images: Tensor) -> tuple[Tensor, Back]:
        """Return logits, and what takes their gradients, (k, n, labels), to (k, *images.shape)."""
        values, backs = images.flatten(1).T, []
        for link in self._links:
            values, back = link(values)
            backs.append(back)

        def way_back(gradients: Tensor) -> Tensor:
            gradients = gradients.mT
            for back in reversed(backs):
                gradients = back(gradients)
            return gradients.mT.contiguous().view(-1, *images.shape)

        return values.T.contiguous(), way_back


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, chain: Chain) -> Tensor:
        logits, context.way_back = chain.with_way_back(images)
        return logits

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.way_back(gradients[0][None])[0], None


def _links(layers: list[Any], shape: torch.Size) -> Iterator[Link]:
    while layers:
        layer = layers.pop(0)
        # A ReLU gives the same after a max pooling as before it.
        pool = next((n for n, later in enumerate(layers) if type(later) is not nn.ReLU), 0)
        if type(layer) is nn.ReLU:
            yield _rectify
        elif type(layer) is nn.Linear:
            yield _Dense(layer)
        elif _is_thin(layer) and layers and _halves(layers.pop(pool)):
            yield (link := _PooledConv(layer, shape))
            shape = link.shape
        elif type(layer) is not nn.Flatten:
            raise ValueError(f"A chain cannot hold {layer}.")


def _is_thin(layer: Any) -> bool:
    return is_plain(layer) and layer.stride == (1, 1) and layer.in_channels <= _MOST_CHANNELS


def _halves(layer: Any) -> bool:
    return (
        type(layer) is nn.MaxPool2d
        and {layer.kernel_size, layer.stride} <= {2, (2, 2)}
        and (layer.padding, layer.dilation, layer.ceil_mode) == (0, 1, False)
    )


def _rectify(values: Tensor) -> tuple[Tensor, Back]:
    values = values.relu()
    return values, values.sign().mul


class _Dense:
    def __init__(self, layer: nn.Linear) -> None:
        self._weight, self._bias = layer.weight.detach(), _bias_of(layer)
        self._transposed = self._weight.T.contiguous()

    def __call__(self, values: Tensor) -> tuple[Tensor, Back]:
        return self._bias.addmm(self._weight, values), self._transposed.matmul


class _PooledConv:
    """A convolution and a 2×2 max pooling. Of equal outputs the first wins, as in torch.

    The four outputs that a pooling compares see one window, a little larger than the kernel.
    """

    def __init__(self, layer: Any, shape: torch.Size) -> None:
        corners = [(x, 1 - x, y, 1 - y) for y in (0, 1) for x in (0, 1)]
        kernels = torch.cat([functional.pad(layer.weight.detach(), c) for c in corners])
        self._matrix, self._bias = kernels.flatten(1), _bias_of(layer)
        self._transposed = self._matrix.T.contiguous()
        # Inputs are numbered in order, and the number after the last stands for the padding.
        inputs, (rows, columns) = shape.numel(), layer.padding
        numbers = torch.arange(inputs).view(shape)
        numbers = functional.pad(numbers, (columns, columns, rows, rows), value=inputs)
        windows = numbers.unfold(1, kernels.shape[2], 2).unfold(2, kernels.shape[3], 2)
        self.shape = torch.Size((layer.out_channels, *windows.shape[1:3]))
        self._cells = windows.permute(0, 3, 4, 1, 2).flatten()
        counts = self._cells.bincount(minlength=inputs)[:inputs]
        self._readers = self._cells.argsort(stable=True)[: int(counts.sum())]
        self._starts = counts.cumsum(0) - counts

    def __call__(self, values: Tensor) -> tuple[Tensor, Back]:
        count, (outputs, width) = values.shape[1], self._matrix.shape
        windows = functional.pad(values, (0, 0, 0, 1)).contiguous().index_select(0, self._cells)
        left, right = (self._matrix @ windows.view(width, -1)).view(2, 2, -1).unbind(1)
        upper, lower = left.maximum(right)
        to_right = torch.gt(right, left, out=torch.empty(left.shape))
        to_lower = torch.gt(lower, upper, out=torch.empty(upper.shape))
        pooled = upper.maximum(lower).view(outputs // 4, -1).add_(self._bias)

        def back(gradients: Tensor) -> Tensor:
            # Reusing the forward pass's memory keeps the work in the cache.
            spread, rows = torch.empty(2, 2, len(upper)), []
            (lefts, rights), cells = spread.unbind(1), windows.view(width, -1)
            uppers, lowers = lefts
            for gradient in gradients.flatten(1):
                torch.sub(gradient, torch.mul(gradient, to_lower, out=lowers), out=uppers)
                lefts.sub_(torch.mul(lefts, to_right, out=rights))
                torch.mm(self._transposed, spread.view(outputs, -1), out=cells)
                rows.append(torch.embedding_bag(windows, self._readers, self._starts)[0])
            return torch.stack(rows)

        return pooled.view(-1, count), back


def _bias_of(layer: Any) -> Tensor:
    bias: Tensor = torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias.detach()
    return bias[:, None]
