from dataclasses import replace

import pytest
import torch

from aftermath.engine.training.simulate import (
    with_drawn_damage,
    with_repainted_roofs,
    with_unchanged_pairs,
)
from aftermath.models.crops import Crops
from aftermath.models.settings import AUGMENTATIONS

COUNT = 200


def drawn(shares, classes=4, has_outline=True):
    """Red roofs on grey ground with a black edge. Every fourth is a ruin of noise."""
    torch.manual_seed(0)
    pre, outline = torch.full((COUNT, 3, 96, 96), 120), torch.zeros(COUNT, 1, 96, 96)
    pre[:, 0, 36:60, 36:60], outline[..., 36:60, 36:60] = 220, 255 * has_outline
    post, grades = pre + 1, (torch.arange(COUNT) % 4 == 0) * (classes - 1)
    post[::4] = torch.randint(1, 256, post[::4].shape)
    post[..., :8] = 0
    crops = Crops(post.byte(), pre.byte(), outline.byte(), torch.arange(COUNT) < COUNT / 2)
    settings = replace(AUGMENTATIONS["drawn-damage"], drawn_damage=shares, hide_surroundings=0)
    changed, targets, is_drawn = with_drawn_damage(crops, torch.eye(classes)[grades], settings)
    torch.testing.assert_close(targets.sum(dim=1), torch.ones(COUNT))
    change = (changed.post.float() - post).abs().mean(dim=1)
    assert torch.equal(change.amax((1, 2)) > 0, is_drawn)
    return changed, change, targets @ torch.arange(float(classes)), is_drawn


def test_a_flood_spares_the_roof_the_ruins_and_what_is_unseen():
    _, change, grades, is_drawn = drawn((1, 0, 0))
    assert torch.equal(is_drawn, torch.arange(COUNT) % 4 > 0)
    assert change[:, 38:58, 38:58].max() == change[..., :8].max() == 0
    assert grades[is_drawn].min() < 1 < grades[is_drawn].median() <= grades[is_drawn].max() == 2


def test_the_grade_grows_with_the_broken_share_of_the_roof():
    _, change, grades, is_drawn = drawn((0, 1, 0))
    broken = (change[:, 36:60, 36:60] > 10).float().mean((1, 2))
    assert torch.stack([broken, grades])[:, is_drawn].corrcoef()[0, 1] > 0.8
    assert {1, 2, 3} <= set(grades[is_drawn].round().tolist())
    assert change[:, :24].max() == 0


def test_a_stripped_roof_is_minor_or_major_and_spares_the_ground():
    _, change, grades, is_drawn = drawn((0, 0, 1))
    assert change[:, :34].max() == 0
    assert {1, 2} <= set(grades[is_drawn].round().tolist()) <= {0, 1, 2}


def test_an_intact_roof_gets_the_same_new_colour_on_both_dates():
    torch.manual_seed(0)
    image, mask = torch.full((40, 3, 48, 48), 90).byte(), torch.zeros(40, 1, 48, 48).byte()
    mask[..., 16:32, 16:32] = 255
    is_intact = torch.arange(40) % 2 == 0
    crops = Crops(image, image, mask, torch.ones(40, dtype=torch.bool))
    changed = with_repainted_roofs(crops, torch.eye(4)[3 * ~is_intact], 1)
    assert torch.equal((changed.post != image).flatten(1).any(dim=1), is_intact)
    assert (changed.post[..., :10, :] == 90).all()
    after, before = (each[..., 24, 24].float() for each in (changed.post, changed.pre))
    assert torch.cosine_similarity(after, before).min() > 0.999
    assert after[is_intact].std(dim=0).min() > 25


def test_an_unchanged_pair_has_the_post_crop_as_both_dates():
    torch.manual_seed(0)
    crops = replace(Crops.noise(40, 16), has_pre=torch.zeros(40, dtype=torch.bool))
    changed, is_unchanged = with_unchanged_pairs(crops, 0.5)
    assert 10 < is_unchanged.sum() < 30
    assert torch.equal(changed.has_pre, is_unchanged)
    assert torch.equal((changed.pre == changed.post).flatten(1).all(dim=1), is_unchanged)


@pytest.mark.parametrize("lack", [{"classes": 2}, {"has_outline": False}])
def test_nothing_is_drawn_without_four_grades_or_an_outline(lack):
    assert not drawn((0.3, 0.3, 0.3), **lack)[3].any()
