"""Follows a recipe from a pretrained backbone to a calibrated model."""

from __future__ import annotations

import logging
from pathlib import Path

import torch

from ...models.checkpoint import Checkpoint
from ...models.network import DamageNetwork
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
        pretrained_network(architecture, recipe.crop_rule.size_px, len(classes), schedule.drop_path)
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


def pretrained_network(
    architecture: Architecture, crop_px: int, classes: int, drop_path: float
) -> DamageNetwork:
    # timm warns of the classifier's weights, which are left out on purpose.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    options = {"drop_path_rate": drop_path} if drop_path else {}
    try:
        return DamageNetwork(architecture, crop_px, classes, pretrained=True, **options)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Cannot get the pretrained backbone {architecture.backbone}: {error} Its first use "
            "needs a connection to huggingface.co. Without one, adapt a bundled model instead."
        ) from error
