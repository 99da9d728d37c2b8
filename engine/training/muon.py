"""The Muon optimiser (Jordan et al. 2024), which needs fewer steps than AdamW for the same loss.

PyTorch has one since 2.9, but it takes no convolutions.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_MIN_WIDTH = 16
_NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ = 5, (3.4445, -4.775, 2.0315)
_ADAM_STEP_SIZE = 0.2  # the usual root mean square of its steps, so that one rate suits both


class Muon(torch.optim.AdamW):
    """Moves each matrix along its orthogonalised momentum, and other weights as AdamW does."""

    def __init__(self, groups: list[dict[str, Any]], precision: torch.dtype) -> None:
        super().__init__(groups)
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                is_matrix = weights.ndim > 1 and min(weights.shape[:2]) >= _MIN_WIDTH
                if is_matrix and weights.grad is not None:
                    change = self._direction(weights, weights.grad)
                    weights.mul_(1 - group["lr"] * group["weight_decay"])
                    weights.sub_(change.reshape(weights.shape), alpha=group["lr"])
                    weights.grad = None  # so that AdamW leaves it alone
        return super().step(closure)

    def _direction(self, weights: Tensor, gradient: Tensor) -> Tensor:
        state = self.state[weights]
        if not state:  # AdamW expects a step in every state that it loads
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weights))
        ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
        matrix = ahead.flatten(1)
        matrix = (matrix / (matrix.norm() + 1e-12)).to(self._precision)
        return orthogonalised(matrix) * (_ADAM_STEP_SIZE * float(max(matrix.shape) ** 0.5))


def orthogonalised(matrix: Tensor) -> Tensor:
    """Brings the singular values, which must be at most 1, near to 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    first, third, fifth = _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix
