"""Follows a recipe from a pretrained backbone to a calibrated model."""

from __future__ import annotations

import logging
from pathlib import Path

import torch

from ...models.checkpoint import Checkpoint, build_network, load_checkpoint
from ...models.network import Network
from ...models.settings import Architecture, Recipe
from ...spec.errors import UserError
from ...spec.grades import Classes
from ..progress import Progress
from .loop import Lesson, Outcome, Trainer


def follow_recipe(
    recipe: Recipe,
    lesson: Lesson,
    classes: Classes,
    device: torch.device,
    seed: int,
    progress: Progress,
    resume_folder: Path | None = None,
) -> tuple[Checkpoint, Outcome]:
    stages = [*recipe.teachers, (recipe.architecture, recipe.schedule)]
    torch.manual_seed(seed)
    # All are built first, so that a download that fails does so before the long work.
    networks = [
        _pretrained_network(recipe, architecture, len(classes), schedule.drop_path)
        for architecture, schedule in stages
    ]
    trained: list[Checkpoint] = []
    for stage, (network, (architecture, schedule)) in enumerate(zip(networks, stages)):
        is_teacher = stage < len(recipe.teachers)
        progress.log(f"Training {'the teacher ' if is_teacher else ''}{architecture.backbone}.")
        trainer = Trainer(
            network, lesson, schedule, device, seed + stage, () if is_teacher else trained
        )
        outcome = trainer.fit(
            progress.part(stage / len(stages), (stage + 1) / len(stages)),
            resume_folder and resume_folder / f"stage-{stage}.safetensors",
        )
        trained = [
            *trained,
            Checkpoint(network, recipe.crop_rule, classes, outcome.kept.temperature),
        ]
    return trained[-1], outcome


def _pretrained_network(
    recipe: Recipe, architecture: Architecture, classes: int, drop_path: float
) -> Network:
    # timm warns of the classifier's weights, which are left out on purpose.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    options = {"drop_path_rate": drop_path} if drop_path else {}
    donor = load_checkpoint(recipe.backbone_from).network if recipe.backbone_from else None
    if donor and donor.architecture.backbone != architecture.backbone:
        donor = None
    try:
        network = build_network(
            architecture, recipe.crop_rule.size_px, classes, pretrained=not donor, **options
        )
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Cannot get the pretrained backbone {architecture.backbone}: {error} Its first use "
            "needs a connection to huggingface.co. Without one, adapt a bundled model instead."
        ) from error
    except ValueError as error:
        raise UserError(
            f"The backbone {architecture.backbone} does not suit this preset: {error}. Choose "
            "another, or leave BACKBONE empty."
        ) from error
    if donor:
        given = donor.backbones[0].state_dict()
        for name, tensor in network.backbones[0].state_dict().items():
            # The slices leave out the donor's channel for the outline.
            tensor.copy_(given[name.removeprefix("model.")][tuple(map(slice, tensor.shape))])
    return network
