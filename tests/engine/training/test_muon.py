import copy

import pytest
import torch
from torch import nn

from aftermath.engine.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(16, 80), (80, 16)])
def test_uneven_singular_values_come_near_to_one(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    matrix *= torch.logspace(0, -1.3, shape[0])[:, None]
    values = torch.linalg.svdvals(orthogonalised(matrix / matrix.norm()))
    assert 0.6 < values.min() <= values.max() < 1.25


def test_it_fits_a_convolution_and_resumes_from_its_state():
    torch.manual_seed(0)
    pixels, layer = torch.randn(8, 16, 6, 6), nn.Conv2d(16, 16, 3)
    wanted = nn.Conv2d(16, 16, 3)(pixels).detach()

    def optimiser_of(layer):
        return Muon([{"params": list(layer.parameters()), "lr": 0.01}], torch.float32)

    def fit(layer, optimiser):
        for _ in range(40):
            optimiser.zero_grad()
            (loss := (layer(pixels) - wanted).square().mean()).backward()
            optimiser.step()
        return loss.item()

    optimiser = optimiser_of(layer)
    assert fit(layer, optimiser) < wanted.var() / 4
    twin = copy.deepcopy(layer)
    (resumed := optimiser_of(twin)).load_state_dict(copy.deepcopy(optimiser.state_dict()))
    assert fit(twin, resumed) == fit(layer, optimiser)
