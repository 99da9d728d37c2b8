from dataclasses import replace

import pytest
import torch

from aftermath.models.checkpoint import load_checkpoint
from aftermath.models.crops import Crops
from aftermath.models.damage.settings import DamageArchitecture
from aftermath.models.folding import folded
from aftermath.models.fusion import fuse_convolutions
from aftermath.models.registry import RECIPES, build_network
from aftermath.models.settings import MOBILENET

ARCHITECTURES = {
    **{name: RECIPES[name].architecture for name in ("compact", "valentijn", "yang", "lin")},
    "twin": replace(RECIPES["lin"].architecture, backbone=MOBILENET, pre="shared"),
    "compared": DamageArchitecture(MOBILENET, pre="compared"),
    "siamese-resnet": replace(RECIPES["compact"].architecture, backbone="resnet18.a1_in1k"),
    "resnet": replace(RECIPES["yang"].architecture, backbone="resnet50.a1_in1k"),
    "transformer": RECIPES["earthquake-aerial"].teachers[1][0],
}


def noise(count, size=96):
    images = torch.randint(256, (2, count, 3, size, size), dtype=torch.uint8)
    return Crops(*images, images[0, :, :1], torch.arange(count) % 2 == 0)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_folding_and_fusion_keep_the_probabilities(name):
    torch.manual_seed(0)
    network, crops = build_network(ARCHITECTURES[name], 96, 4), noise(4)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
                module.bias.normal_(std=0.1)
        network(crops)  # gives the normalisation layers statistics of their own
        expected = network.eval()(crops).exp()
        fast = folded(network, crops)
        torch.testing.assert_close(fast(crops).exp(), expected, atol=2e-3, rtol=0)
        fuse_convolutions(fast, crops[:1])
        torch.testing.assert_close(fast(crops).exp(), expected, atol=2e-3, rtol=0)
    torch.testing.assert_close(expected.sum(dim=1), torch.ones(4))


def test_the_pre_crop_counts_only_where_there_is_one():
    network, crops = load_checkpoint("satellite").network, noise(4)
    changed = network(crops) != network(replace(crops, pre=crops.pre // 2))
    assert torch.equal(changed.any(dim=1), crops.has_pre)
