import lzma
from pathlib import Path

import numpy as np
import pytest
import torch

from aftermath.engine.jobs import run_job
from aftermath.engine.runtime.progress import Progress
from aftermath.models.checkpoint import load_checkpoint
from aftermath.models.crops import Crops

HERE = Path(__file__).parent
# What the commit that wrote each file gave for the crops below.
PROBABILITIES = {
    1: [
        [0.3442, 0.2063, 0.1742, 0.2753],
        [0.2732, 0.2222, 0.2314, 0.2732],
        [0.2921, 0.1952, 0.1799, 0.3329],
        [0.2737, 0.2113, 0.2423, 0.2727],
    ],
    2: [
        [0.0339, 0.1582, 0.7402, 0.0678],
        [0.2215, 0.2408, 0.2818, 0.2558],
        [0.1086, 0.2784, 0.4502, 0.1628],
        [0.2113, 0.2545, 0.2768, 0.2574],
    ],
    3: [
        [0.0, 0.9464, 0.0, 0.0536],
        [0.0001, 0.9999, 0.0, 0.0],
        [0.1268, 0.2057, 0.5162, 0.1513],
        [0.1753, 0.4326, 0.3348, 0.0573],
    ],
}


def unpacked(version, folder):
    path = folder / "model.safetensors"
    path.write_bytes(lzma.decompress((HERE / f"checkpoint-{version}.safetensors.xz").read_bytes()))
    return str(path)


@pytest.mark.parametrize("version", PROBABILITIES)
def test_a_checkpoint_grades_as_it_did(version, tmp_path):
    images = (torch.arange(2 * 4 * 3 * 32 * 32) ** 2 % 251).view(2, 4, 3, 32, 32)
    images[1] //= 4
    images[0, 2:] //= 3
    crops = Crops(*images, images[0, :, :1], torch.tensor([True, False, True, False]))
    model = load_checkpoint(unpacked(version, tmp_path))
    found = (model.network(crops) / model.temperature).softmax(dim=1).detach()
    np.testing.assert_allclose(found, PROBABILITIES[version], atol=2e-4)
    assert model.card == {"preset": "compact"}


def test_a_crop_set_is_evaluated_whole(tmp_path):
    values = {"DATA": [str(HERE / "crop-set-1")], "MODEL": unpacked(2, tmp_path), "DATES": "pairs"}
    assert run_job("evaluate", values, Progress()).figures["buildings"] == 2
