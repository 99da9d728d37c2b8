"""How each historical label bears on a new event's loss (Koh and Liang, 2017), by the head."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import torch
from torch import Tensor

from .head import HeadProblem


def influence(
    history: HeadProblem, new: HeadProblem, pull: float, check: Callable[[], None] = lambda: None
) -> Tensor:
    """For each historical label, how much it raises the mean loss of the new ones.

    Above zero it is harmful: a head fitted without it would do that much better. The new labels'
    gradients are summed first, so one solve serves the whole history.
    """
    change = history.solve(pull, check)
    slopes, curvatures = _derivatives(history, change)
    width, outputs = change.shape
    hessian = torch.zeros(width, outputs, width, outputs, dtype=torch.float64)
    for row, column in product(range(outputs), repeat=2):
        check()
        weighted = history.features * curvatures[:, row, column, None]
        hessian[:, row, :, column] = history.features.T @ weighted
    hessian = hessian.view(width * outputs, -1)
    hessian.diagonal().add_(pull)
    new_gradient = new.features.T @ _derivatives(new, change)[0] / len(new.features)
    direction: Tensor = torch.linalg.solve(hessian, new_gradient.flatten().double())
    return -((history.features @ direction.view_as(change).to(change.dtype)) * slopes).sum(dim=1)


def _derivatives(problem: HeadProblem, change: Tensor) -> tuple[Tensor, Tensor]:
    """Each label's first and second derivatives of its loss, by the head's outputs."""
    logits = problem.logits(change).requires_grad_()
    (slopes,) = torch.autograd.grad(problem.loss_of(logits), logits, create_graph=True)
    curvatures = [
        torch.autograd.grad(column.sum(), logits, retain_graph=True)[0] for column in slopes.T
    ]
    return slopes.detach(), torch.stack(curvatures, dim=1)
