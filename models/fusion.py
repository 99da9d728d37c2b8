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
    if not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return
    shapes: dict[nn.Conv2d, list[int]] = {}
    activations: dict[nn.Conv2d, nn.Module] = {}
    latest: list[tuple[nn.Conv2d, Tensor]] = []
    calls: Counter[nn.Module] = Counter()

    def watch(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[module] += 1
        if type(module) is nn.Conv2d:
            shapes[module], latest[:] = list(inputs[0].shape), [(module, output)]
        # Where it works in place, nothing can read the convolution's own output later.
        elif type(module) in _ACTIVATIONS and latest and latest[0][1] is output:
            activations[latest[0][0]] = module

    hooks = [each.register_forward_hook(watch) for each in network.modules()]
    network(example)
    for hook in hooks:
        hook.remove()
    for layer, shape in shapes.items():
        activation, name = activations.get(layer), "none"
        if activation and calls[activation] == calls[layer]:
            name, activation.forward = _ACTIVATIONS[type(activation)], nn.Identity().forward  # type: ignore[method-assign]
        options = layer.padding, layer.stride, layer.dilation, layer.groups
        packed = torch.ops.mkldnn._reorder_convolution_weight(layer.weight, *options, shape)  # noqa: SLF001
        layer.forward = partial(_convolve, (packed, layer.bias, *options, name, [], ""))  # type: ignore[method-assign]


def _convolve(arguments: tuple[object, ...], pixels: Tensor) -> Tensor:
    result: Tensor = torch.ops.mkldnn._convolution_pointwise(pixels, *arguments)  # noqa: SLF001
    return result
