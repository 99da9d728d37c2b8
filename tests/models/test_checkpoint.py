import json

import pytest
import safetensors.torch
import torch

from aftermath.models.checkpoint import load_anomaly_model, load_checkpoint
from aftermath.models.crops import Crops
from aftermath.models.registry import RECIPES
from aftermath.spec.cards import BUNDLED_FOLDER, CHECKPOINT_FORMAT
from aftermath.spec.catalogue import BUNDLED_MODELS, PRESETS
from aftermath.spec.errors import UserError


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_a_bundled_model_is_that_of_its_recipe_and_credits_its_data(name):
    checkpoint, recipe = load_checkpoint(name), RECIPES[name]
    assert set(PRESETS) == set(RECIPES)
    assert checkpoint.network.architecture == recipe.architecture
    assert checkpoint.crop_rule == recipe.crop_rule
    schedules = filter(None, (recipe.schedule, recipe.finish))
    assert len(checkpoint.card["epochs"]) == sum(each.epochs for each in schedules)
    assert checkpoint.card["data"][0]["credit"]
    assert "yushu" not in checkpoint.card["data"][0]["events"]
    assert (BUNDLED_FOLDER / f"{name}.md").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": CHECKPOINT_FORMAT + 1}, "newer Aftermath"),
        ({"temperature": 0}, "damaged"),
        ({"classes": [[0], [1], [3], [2]]}, "damaged"),
        ({"architecture": {"backbone": "hf-hub:someone/model"}}, "damaged"),
        ({"architecture": {"backbone": "resnet18"}}, "damaged"),
    ],
)
def test_a_checkpoint_that_makes_no_sense_is_refused(tmp_path, change, message):
    source, path = BUNDLED_FOLDER / "satellite.safetensors", tmp_path / "odd.safetensors"
    with safetensors.safe_open(source, "pt") as file:
        description = json.dumps(json.loads(file.metadata()["aftermath"]) | change)
    safetensors.torch.save_file(
        safetensors.torch.load_file(source), path, {"aftermath": description}
    )
    with pytest.raises(UserError, match=message):
        load_checkpoint(str(path))


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_a_checkpoint_whose_second_half_is_zeros_is_refused(tmp_path, name):
    content = (BUNDLED_FOLDER / f"{name}.safetensors").read_bytes()
    path = tmp_path / "half.safetensors"
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(UserError, match="damaged"):
        load_checkpoint(str(path))


def test_a_saved_model_opens_the_same_and_one_changed_bit_is_noticed(tmp_path):
    path, model = tmp_path / "saved.safetensors", load_anomaly_model("overhead-anomaly")
    model.save(path)
    again, crops = load_anomaly_model(str(path)), Crops.noise(1, 64)
    assert (again.network.thresholds, again.classes) == (model.network.thresholds, ((0,), (1,)))
    assert torch.equal(again.network(crops), model.network(crops))
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match="damaged"):
        load_checkpoint(str(path))
