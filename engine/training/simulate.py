"""Draws floods, rubble and stripped roofs on intact buildings.

In real data each kind of damage comes with one event's look, and a network learns the look. Here
every grade turns up in every place.
"""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from ...models.crops import Crops
from ...models.settings import Augmentation
from ...spec.grades import GRADES
from ..datasets.simulation.drawing import blurred, masked_mean, rotated_axes, smooth_noise, uniform

_MAJOR, _DESTROYED = 2, 3
# The grade rises by one over each of these spans of the roof's broken share.
_BROKEN_SPANS = ((0.0, 0.06), (0.2, 0.45), (0.6, 0.85))
_RUBBLE_PX = 20
_TARPAULIN, _TIMBER = (60, 115, 200), (175, 150, 115)


def with_drawn_damage(
    crops: Crops, targets: Tensor, settings: Augmentation
) -> tuple[Crops, Tensor, Tensor]:
    """Returns the crops, their targets, and which are changed. It needs all four grades."""
    if targets.shape[1] != len(GRADES) or not any(settings.drawn_damage):
        return crops, targets, torch.zeros_like(crops.has_pre)
    post, outline, targets = (
        crops.post.to(torch.float32, copy=True),
        crops.mask / 255,
        targets.clone(),
    )
    ruins, has_outline = post[targets[:, _DESTROYED] > 0], outline.amax((1, 2, 3)) > 0

    def wrecked(image: Tensor, outline: Tensor) -> tuple[Tensor, Tensor]:
        return _wrecked(image, outline, ruins[torch.randint(len(ruins), (len(image),))])

    is_intact, is_drawn = (targets[:, 0] == 1) & has_outline, torch.zeros_like(crops.has_pre)
    lot = uniform(post, 0, 1).flatten()
    for draw, share in zip((_flooded, wrecked, _stripped), settings.drawn_damage):
        chosen = is_intact & (lot >= 0) & (lot < share)
        if chosen.any() and (draw is not wrecked or len(ruins)):
            post[chosen], targets[chosen] = draw(post[chosen], outline[chosen])
            is_drawn |= chosen
        lot -= share
    # The grades between these two may show only in the surroundings.
    alone = has_outline & (targets[:, [0, _DESTROYED]].amax(dim=1) == 1)
    alone &= uniform(post, 0, 1).flatten() < settings.hide_surroundings
    near = blurred(outline[alone], 21) > 0
    post[alone] *= near.any(dim=2, keepdim=True) & near.any(dim=3, keepdim=True)
    return replace(crops, post=post), targets, is_drawn


def with_repainted_roofs(crops: Crops, targets: Tensor, share: float) -> Crops:
    """Gives some intact buildings another roof on both dates: white, plain, blue or rusty.

    Otherwise a pale roof is taken for a bare slab, and a blue one for a tarpaulin.
    """
    chosen = (targets[:, 0] == 1) & (uniform(crops.post, 0, 1).flatten() < share)
    if not chosen.any():
        return crops
    outline = crops.mask[chosen] / 255
    hue = (uniform(outline, -1, 1, 3) * 0.6 * uniform(outline, 0, 1) ** 2).exp()
    colour = uniform(outline, 70, 240) * hue / hue.amax(dim=1, keepdim=True).sqrt()
    across, texture = rotated_axes(outline)[0], uniform(outline, -0.5, 1).clamp(min=0)
    post, pre = crops.post.clone(), crops.pre.clone()
    for images in (post, pre):
        image = images[chosen].float()
        grey = image.mean(dim=1, keepdim=True)
        shading = ((grey + 10) / (masked_mean(grey, outline) + 10)).clamp(0.5, 1.5) ** texture
        slopes = 1 - (across > 0) * uniform(image, -0.1, 0.3).clamp(min=0)
        shadow = outline.roll(torch.randint(-4, 5, (2,)).tolist(), (2, 3)) * uniform(image, 0, 0.8)
        change = (image * (1 - shadow)).lerp(colour * shading * slopes, outline) - image
        change = change.lerp(blurred(change, 3), uniform(image, 0, 1))
        images[chosen] = ((image + change).clamp(1, 255) * (grey > 0)).to(images.dtype)
    return replace(crops, post=post, pre=pre)


def with_unchanged_pairs(crops: Crops, share: float) -> tuple[Crops, Tensor]:
    """Gives a share of the buildings their post-event crop as both dates, and says which."""
    chosen = uniform(crops.post, 0, 1) < share
    pre = torch.where(chosen, crops.post, crops.pre)
    return replace(crops, pre=pre, has_pre=crops.has_pre | chosen.flatten()), chosen.flatten()


def _flooded(image: Tensor, outline: Tensor) -> tuple[Tensor, Tensor]:
    """Water near a building is minor damage, and all around it major."""
    grey = image.mean(dim=1, keepdim=True)
    seen = grey > 0
    light = (blurred(grey, 3) / (masked_mean(grey, seen) + 1)).clamp(max=2)
    reach = (5 * (smooth_noise(image, {2: 1, 4: 0.7, 12: 0.2}) + uniform(image, -0.7, 3))).sigmoid()
    standing = blurred(_trees_and_roofs(image, outline, light), 3) * uniform(image, 0.85, 1.3)
    water = reach * (1 - standing).clamp(min=0) * (1 - blurred(outline, 3)) * seen

    mud = uniform(image, 0, 1)
    green = 1.04 - 0.04 * mud + uniform(image, -0.02, 0.03)
    colour = uniform(image, 4, 5.1).exp() * torch.cat(
        [0.96 + 0.2 * mud, green, 0.92 - 0.17 * mud], 1
    )
    swirls = 1 + smooth_noise(image, {4: 1, 16: 0.4}) * uniform(image, 0, 0.05)
    shadows = blurred(light, 5).clamp(0.4, 1) ** uniform(image, 0, 0.7)
    surface = colour * swirls * shadows + torch.randn_like(grey) * uniform(image, 0, 1.5)

    yard = (blurred(outline, 13) > 0.03) * (1 - outline) * seen
    # Trees hide most of the water, so a tenth of the yard is enough to see.
    grade = torch.minimum(10 * masked_mean(water, yard), 2.4 * masked_mean(reach, yard)).clamp(
        max=_MAJOR
    )
    flooded = image.lerp(surface, water * uniform(image, 0.8, 1)).clamp(0, 255)
    return flooded, _between_grades(grade)


def _trees_and_roofs(image: Tensor, outline: Tensor, light: Tensor) -> Tensor:
    """A guess: what is green, dark and rough; some of what is like this roof; and sharp edges."""
    grey, soft = image.mean(dim=1, keepdim=True), blurred(image, 3)
    rough = blurred((grey - blurred(grey, 3)).abs(), 5) / (blurred(grey, 5) + 10)
    rough /= rough.mean((2, 3), keepdim=True) + 1e-3
    red, green, blue = soft.split(1, dim=1)
    greenness = (green - (red + blue) / 2) / (soft.mean(dim=1, keepdim=True) + 10)
    trees = (25 * (greenness - 0.08)).sigmoid() * (4 * (rough + 1.3 - 2 * light)).sigmoid()
    unlikeness = (soft - masked_mean(image, outline)).abs().mean(dim=1, keepdim=True)
    roofs = ((uniform(image, 5, 20) - unlikeness) / 3).sigmoid()
    roofs *= (6 * (smooth_noise(image, {7: 1}) - uniform(image, -1, 0.5))).sigmoid()
    edges = (4 * (rough - uniform(image, 1.2, 2.5))).sigmoid()
    return torch.stack([trees, roofs, edges]).amax(dim=0)


def _wrecked(image: Tensor, outline: Tensor, ruins: Tensor) -> tuple[Tensor, Tensor]:
    """Patches of the roof turn to the rubble of real ruins, and some of it spills over."""
    size = image.shape[-1]
    rubble = _mirrored_middle(ruins)
    tone = rubble.mean((2, 3), keepdim=True)
    rubble = (
        tone.lerp(masked_mean(image, outline), uniform(image, 0, 0.6)) * uniform(image, 0.7, 1.3)
        + (rubble - tone) * uniform(image, 1, 1.6)
        + smooth_noise(image, {size // 2: 1, size // 4: 0.7}) * uniform(image, 3, 22)
    )
    severity, weakness = uniform(image, -1.4, 1.6), smooth_noise(image, {8: 1, 20: 0.6, 40: 0.3})
    weakness -= masked_mean(weakness, outline)
    weakness /= (masked_mean(weakness.square(), outline) + 1e-6).sqrt()
    holes, nearness = (6 * (weakness + severity)).sigmoid(), blurred(outline, 11)
    spill = (
        5 * (smooth_noise(image, {20: 1, 48: 0.8}) + 3 * nearness + 0.6 * severity - 2.6)
    ).sigmoid()
    cover = torch.maximum(holes * (nearness > 0.35), spill * (nearness > 0) * (1 - outline))
    change = (rubble.clamp(1, 255) - image) * cover
    change = change.lerp(blurred(change, 3), uniform(image, 0.5, 1))  # as soft as the imagery

    broken = masked_mean(holes, outline)
    steps = [((broken - low) / (high - low)).clamp(0, 1) for low, high in _BROKEN_SPANS]
    seen = image.amax(dim=1, keepdim=True) > 0
    return (image + change).clamp(0, 255) * seen, _between_grades(torch.stack(steps).sum(dim=0))


def _stripped(image: Tensor, outline: Tensor) -> tuple[Tensor, Tensor]:
    """Wind strips patches of a roof to the timber, and some are covered with tarpaulins."""
    size = image.shape[-1]
    grey = image.mean(dim=1, keepdim=True)
    light = ((masked_mean(grey, grey > 0) + 20) / 110).clamp(0.4, 1.3)
    is_covered = uniform(image, 0, 1) < 0.5
    tarpaulin, timber = image.new_tensor([_TARPAULIN, _TIMBER]).view(2, 1, 3, 1, 1)
    colour = torch.where(is_covered, tarpaulin, timber) * uniform(image, -0.12, 0.12, 3).exp()
    colour = colour.lerp(colour.mean(dim=1, keepdim=True), uniform(image, 0, 0.45))
    roughness = uniform(image, 0.08, 0.3) * torch.where(is_covered, 0.35, 1)
    texture = 1 + smooth_noise(image, {size // 2: 1, size // 5: 0.8}) * roughness
    shading = ((grey + 10) / (masked_mean(grey, outline) + 10)).clamp(0.5, 1.5).sqrt()
    surface = colour * light * uniform(image, 0.7, 1.25) * texture * shading

    weakness = (
        smooth_noise(image, {8: 1, 16: 0.6}) + smooth_noise(image, {40: 1}) * 0.4 * ~is_covered
    )
    weakness -= masked_mean(weakness, outline)
    weakness /= (masked_mean(weakness.square(), outline) + 1e-6).sqrt()
    cover = (10 * (weakness + uniform(image, -1.4, 0.3))).sigmoid() * outline
    change = (surface - image) * cover * (grey > 0)
    change = change.lerp(blurred(change, 3), uniform(image, 0.5, 1))
    share = masked_mean(cover, outline)
    major = ((share - 0.25) / 0.3).clamp(0, 1) * torch.where(is_covered, 0.5, 0.9)
    return (image + change).clamp(0, 255), _between_grades((share / 0.06).clamp(max=1) + major)


def _mirrored_middle(image: Tensor) -> Tensor:
    """The middle of each crop, reflected over and over until it fills the crop."""
    size = image.shape[-1]
    width = min(_RUBBLE_PX, size)
    phases = torch.arange(size) + torch.randint(2 * width, (2, 1))
    rows, columns = (size - width) // 2 + (phases % (2 * width) - width + 0.5).abs().long()
    return image[:, :, rows][..., columns]


def _between_grades(grades: Tensor) -> Tensor:
    """Targets: a grade of 1.5 is half minor and half major."""
    whole = torch.arange(len(GRADES), device=grades.device)
    return (1 - (grades.view(-1, 1) - whole).abs()).clamp(min=0)
