from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from aftermath.engine.datasets.examples import Example
from aftermath.engine.datasets.splits import with_validation
from aftermath.engine.runtime.progress import Progress
from aftermath.engine.training import balance, loop
from aftermath.engine.training.augment import augmented
from aftermath.models.checkpoint import load_checkpoint
from aftermath.models.crops import Crops
from aftermath.models.damage.task import DAMAGE
from aftermath.models.registry import RECIPES
from aftermath.models.settings import AUGMENTATIONS, CropRule
from aftermath.spec.errors import Cancelled, UserError


@pytest.fixture(autouse=True)
def small_crops(monkeypatch):
    """The real network, on crops small enough to train in seconds."""
    recipe = RECIPES["compact"]
    monkeypatch.setitem(
        RECIPES, "compact", replace(recipe, crop_rule=replace(recipe.crop_rule, size_px=48))
    )


@pytest.fixture
def train(job, tmp_path):
    def run(**arguments):
        usual = {"OUTPUT": tmp_path / "model.safetensors", "BATCH_SIZE": 16, "DEVICE": "cpu"}
        return job("train", **{**usual, **arguments})["OUTPUT"]

    return run


def test_class_folders_train_a_model_that_assess_can_use(train, job, pictures, assess, tmp_path):
    data = [pictures([25] * 4), pictures([5] * 4, seed=2, name="other")]
    report = tmp_path / "curves.html"
    model = train(
        DATA=data, EPOCHS=4, CLASSES="0-1,2,3", HEAD="ordinal", CROP_SIZE=20, REPORT=report
    )

    assert job("evaluate", MODEL=model, DATA=[pictures([10] * 4, seed=1)])["accuracy"] > 0.9
    assert "Loss curves" in report.read_text()
    checkpoint = load_checkpoint(model)
    assert checkpoint.crop_rule == CropRule(48, scale=0, min_m=20)
    assert set(checkpoint.card["data"][0]["events"]) == {"event", "other"}
    layer = assess(MODEL=model)
    assert set(layer["dmg_label"]) <= {
        "No damage or minor damage",
        "Major damage",
        "Destroyed",
        None,
    }
    assert set(layer["p_minor"]) == {None}
    assert set(layer["dmg_status"]) == {"post-only", "outside"}


def test_a_cancelled_run_resumes_to_the_same_weights(train, job, town, tmp_path):
    imagery = {"PRE": town.pre, "POST": town.post, "FOOTPRINTS": town.footprints}
    arguments = {**imagery, "LABEL_FIELD": "drawn", "EPOCHS": 2, "PATIENCE": 0}
    whole = load_checkpoint(train(**arguments, OUTPUT=tmp_path / "whole.safetensors"))

    progress = Progress(
        lambda message: message.text.startswith("Epoch 1") and progress.cancel.set()
    )
    with pytest.raises(Cancelled):
        train(**arguments, progress=progress)
    assert not (tmp_path / "model.safetensors").exists()
    resumed = load_checkpoint(train(**arguments))

    assert "Resuming after epoch 1." in job.log
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict())
    assert {each.suffix for each in tmp_path.iterdir()} == {".safetensors"}


def test_noise_stops_early_and_a_frozen_backbone_stays(train, pictures):
    data = [pictures([15] * 4, shuffled=True)]
    first, second = (
        load_checkpoint(train(DATA=data, EPOCHS=50, PATIENCE=1, TUNING="frozen", SEED=seed))
        for seed in (0, 1)
    )
    assert len(first.card["epochs"]) < 15
    torch.testing.assert_close(*(each.network.backbone.state_dict() for each in (first, second)))
    assert not torch.equal(first.network.head.weight, second.network.head.weight)


def test_a_model_learns_from_its_teacher_alone(train, job, pictures, monkeypatch):
    recipe = RECIPES["compact"]
    schedule = replace(recipe.schedule, epochs=5, batch_size=16, teacher_share=1)
    teachers = ((recipe.architecture, schedule),)
    monkeypatch.setitem(RECIPES, "compact", replace(recipe, schedule=schedule, teachers=teachers))
    model = train(DATA=[pictures([40, 0, 0, 40])], CLASSES="0,1-3")
    assert job("evaluate", MODEL=model, DATA=[pictures([10, 0, 0, 10], seed=1)])["accuracy"] > 0.9


def test_satellite_starts_from_a_model_and_learns_from_drawn_damage(train, town, monkeypatch):
    batches = []

    def watched_loss(network, batch, *rest):
        batches.append(batch)
        return DAMAGE.loss(network, batch, *rest)

    monkeypatch.setattr(loop, "task_of", lambda _: replace(DAMAGE, loss=watched_loss))
    compact = RECIPES["compact"]
    finish = replace(compact.schedule, epochs=1, backbone_rate=0)
    monkeypatch.setitem(RECIPES, "satellite", replace(compact, finish=finish))
    imagery = {"PRE": town.pre, "POST": town.post, "FOOTPRINTS": town.footprints}
    start = {"BACKBONE": "satellite", "TUNING": "frozen"}
    model = train(
        **imagery, **start, LABEL_FIELD="drawn", PRESET="satellite", HEAD="ordinal", EPOCHS=1
    )

    targets, is_drawn = (
        torch.cat([getattr(each, name) for each in batches]) for name in ("targets", "is_drawn")
    )
    assert is_drawn.sum() >= 5
    # Drawn damage lies between the grades, where no label does.
    assert (targets[is_drawn].amax(dim=1) < 1).any()
    assert targets[is_drawn, 0].mean() < 0.5
    assert (targets[~is_drawn].amax(dim=1) == 1).all()
    first, given = (next(load_checkpoint(n).network.parameters()) for n in (model, "satellite"))
    assert torch.equal(first, given)
    assert len(load_checkpoint(model).card["epochs"]) == 2  # the second is the finish


def test_the_screening_model_learns_from_drawn_cover(train, town, tmp_path):
    imagery = {"POST": town.post, "FOOTPRINTS": town.footprints, "LABEL_FIELD": "drawn"}
    model = train(**imagery, PRESET="screening", EPOCHS=12, REPORT=tmp_path / "report.html")
    losses = [each["train_loss"] for each in load_checkpoint(model).card["epochs"]]
    assert losses[-1] < 0.7 * losses[0]
    assert "No photograph" in (tmp_path / "report.html").read_text()


def test_unusable_data_is_named_before_training(train, job, pictures, tmp_path):
    unknown, unreadable = pictures([30, 30]), pictures([30, 30])
    (unknown / "1").rename(unknown / "flooded")
    (unreadable / "1" / "7.png").write_text("not a picture")
    for message, arguments in {
        "only 12 usable labels": {"DATA": [pictures([6, 6])]},
        "All the labels are 'Minor damage'": {"DATA": [pictures([0, 50])]},
        "label 'flooded'": {"DATA": [unknown]},
        "image .*7.png": {"DATA": [unreadable]},
        "needs a pre-event image": {"DATA": [pictures([30, 30])], "PRESET": "valentijn"},
        "no pretrained backbone": {"DATA": [unreadable], "BACKBONE": "hf-hub:someone/model"},
        "no folder": {"DATA": [tmp_path / "absent"]},
        "Missing: POST, FOOTPRINTS, LABEL_FIELD": {},
    }.items():
        with pytest.raises(UserError, match=message):
            train(**arguments)
    assert not any(line.startswith("Training") for line in job.log)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(5))
def test_neighbours_are_never_split_and_rare_grades_are_on_both_sides(seed):
    places = np.random.default_rng(seed).integers(0, 60, 1000)
    examples = [
        Example(None, key, "", 3 * (place < 6), "event", None, str(place), False, {})
        for key, place in enumerate(places)
    ]
    split = with_validation(examples, seed, Progress())
    train, val = ({each.group for each in split if each.split == name} for name in ("train", "val"))
    assert (len(train), len(val), train & val) == (50, 10, set())
    assert {each.split for each in split if each.label} == {"train", "val"}


def test_each_remedy_for_imbalance_evens_the_classes():
    labels, random = np.repeat([0, 1, 3], [3000, 600, 400]), np.random.default_rng(0)

    def drawn(way):
        return list(Counter(labels[balance.draw_epoch(labels, labels * 0, way, random)]).values())

    assert sorted(drawn("none")) == [400, 600, 3000]
    assert drawn("downsample") == [400] * 3
    assert drawn("resample") == pytest.approx([4000 / 3] * 3, rel=0.08)
    assert max(drawn("temper")) / min(drawn("temper")) == pytest.approx(7.5**0.55, rel=0.1)
    totals = np.bincount(labels, balance.class_weights(labels, "cost"))
    assert totals == pytest.approx([4000 / 3, 4000 / 3, 0, 4000 / 3])


def test_a_missing_pre_image_suggests_no_grade():
    labels = np.repeat([0, 1], 1000)
    has_pre = np.arange(2000) % 1000 < np.where(labels, 300, 900)
    first, second = np.bincount(labels, balance.pair_weights(labels, has_pre) * has_pre)
    assert first == pytest.approx(second, rel=0.01)


def test_augmentation_turns_both_dates_and_the_outline_together():
    torch.manual_seed(0)
    image = torch.zeros(40, 3, 32, 32)
    image[..., 8:14, 16:24] = 255
    crops = Crops(image, image, image[:, :1], torch.ones(40, dtype=torch.bool))
    turned = augmented(crops, replace(AUGMENTATIONS["geometric"], shift=0), with_pre=True)
    assert (turned.post - image).abs().mean() > 10
    torch.testing.assert_close(turned.post, turned.pre, atol=0.01, rtol=0)
    torch.testing.assert_close(turned.post[:, :1], turned.mask, atol=0.01, rtol=0)
    same = augmented(crops, AUGMENTATIONS["none"], with_pre=True)
    torch.testing.assert_close(same.post, image, atol=0.01, rtol=0)
