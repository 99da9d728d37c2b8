"""Makes inference on a CPU a sixth faster, with the operators that `torch.compile` would choose.

`torch.compile` itself needs a C++ compiler, which users do not have.
"""

from __future__ import annotations

from collections import Counter
from functools import partial

import torch
from torch import Tensor, nn

from .crops import Crops

_ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", nn.Hardswish: "hardswish"}


@torch.no_grad()
def fuse_convolutions(network: nn.Module, example: Crops) -> None:
    """Packs each convolution's weights for oneDNN, and joins it with the activation after it.

    The network must have its final precision, and cannot be trained or moved afterwards.
    """
    if not torch.backends.mkldnn.is_available():
        return
    shapes: dict[nn.Conv2d, list[int]] = {}
    activations: dict[nn.Conv2d, nn.Module] = {}
    latest: list[tuple[nn.Conv2d, Tensor, int]] = []
    calls: Counter[nn.Module] = Counter()

    def watch(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if type(module) is nn.Conv2d and _pads_with_zeros(module):
            shapes[module], latest[:] = list(inputs[0].shape), [(module, output, _changes(output))]
        elif type(module) in _ACTIVATIONS and latest:
            layer, convolved, changes = latest[0]
            # It works in place, and nothing, such as a shortcut, was added in between.
            if convolved is output and _changes(output) == changes + 1:
                activations[layer] = module

    hooks = [each.register_forward_hook(watch) for each in network.modules()]
    network(example)
    for hook in hooks:
        hook.remove()
    for layer, shape in shapes.items():
        activation, name = activations.get(layer), "none"
        if activation and calls[activation] == calls[layer]:
            name, activation.forward = _ACTIVATIONS[type(activation)], nn.Identity().forward
        options = layer.padding, layer.stride, layer.dilation, layer.groups
        packed = torch.ops.mkldnn._reorder_convolution_weight(layer.weight, *options, shape)  # noqa: SLF001
        layer.forward = partial(_convolve, (packed, layer.bias, *options, name, [], ""))  # type: ignore[method-assign]


def _pads_with_zeros(layer: nn.Conv2d) -> bool:
    return layer.padding_mode == "zeros" and not isinstance(layer.padding, str)


def _changes(tensor: Tensor) -> int:
    """Returns how often a tensor was changed in place."""
    return tensor._version  # noqa: SLF001


def _convolve(arguments: tuple[object, ...], pixels: Tensor) -> Tensor:
    result: Tensor = torch.ops.mkldnn._convolution_pointwise(pixels, *arguments)  # noqa: SLF001
    return result
