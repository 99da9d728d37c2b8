"""Follows a recipe from a pretrained backbone to a calibrated model."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ...models.checkpoint import Checkpoint, load_checkpoint
from ...models.network import Network
from ...models.registry import build_network
from ...models.settings import Architecture, Recipe
from ...spec.errors import UserError
from ...spec.grades import Classes
from ..inference.predictor import Predictor
from ..runtime.progress import Progress
from .loop import Outcome, Trainer, TrainingData


def train_recipe(
    recipe: Recipe,
    data: TrainingData,
    classes: Classes,
    device: torch.device,
    seed: int,
    progress: Progress,
    resume_folder: Path | None = None,
) -> tuple[Checkpoint, Outcome]:
    stages = recipe.stages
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
        teachers = [] if is_teacher else trained
        trainer = Trainer(network, data, schedule, device, seed + stage, teachers)
        outcome = trainer.fit(
            progress.part(stage / len(stages), (stage + 1) / len(stages)),
            resume_folder and resume_folder / f"stage-{stage}.safetensors",
        )
        trained = [
            *trained,
            Checkpoint(network, recipe.crop_rule, classes, outcome.kept.temperature),
        ]
    if not recipe.finish:
        return trained[-1], outcome
    progress.log("Finishing the training.")
    finished = Trainer(networks[-1], data, recipe.finish, device, seed + len(stages)).fit(
        progress.part(1, 1), resume_folder and resume_folder / "finish.safetensors"
    )
    outcome = Outcome([*outcome.history, *finished.history], finished.kept)
    return replace(trained[-1], temperature=outcome.kept.temperature), outcome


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
        given = {
            name.removeprefix("model."): tensor
            for name, tensor in donor.backbones[0].state_dict().items()
        }
        for name, tensor in network.backbones[0].state_dict().items():
            # The slices leave out the donor's channel for the outline.
            tensor.copy_(given[name.removeprefix("model.")][tuple(map(slice, tensor.shape))])
    return network


def with_thresholds(
    checkpoint: Checkpoint, data: TrainingData, device: torch.device, progress: Progress
) -> Checkpoint:
    """Fits the thresholds of a task that has any, on the validation rows if they will do."""
    fit, rows = checkpoint.task.fit_thresholds, data.val
    if not fit:
        return checkpoint
    if len(set(data.labels[rows])) < len(checkpoint.classes):
        if len(rows):
            progress.warn(
                "The validation data lacks a class, so the threshold is set on the training data "
                "too. Label each class in more places."
            )
        rows = np.concatenate([rows, data.train])
    embeddings = Predictor(checkpoint, device, progress).embeddings(data.store.stream(rows))
    temperature = fit(checkpoint.network, embeddings, torch.from_numpy(data.labels[rows]))
    return replace(checkpoint, temperature=temperature)
