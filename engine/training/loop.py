"""The training loop."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR

from ...models.calibration import fit_temperature
from ...models.checkpoint import Checkpoint
from ...models.crops import Crops
from ...models.network import Network, memory_format_for
from ...models.registry import task_of
from ...models.settings import Schedule
from ...models.task import Teacher, TrainingBatch
from ...spec.errors import UserError
from ..datasets.store import CropStore
from ..runtime.devices import CPU, has_fast_bfloat16, upload
from ..runtime.progress import Progress
from ..runtime.threads import ordered_map
from ..types import Indices
from . import balance
from .augment import augmented, mixed
from .fast_convolutions import fast_convolutions
from .muon import Muon
from .simulate import with_drawn_damage, with_repainted_roofs, with_unchanged_pairs
from .state import Epoch, TrainingState

NO_ROWS: Indices = np.empty(0, np.intp)
_WARM_UP = 0.08
_SPARES_PER_EXAMPLE = 0.5


@dataclass(frozen=True)
class TrainingData:
    """The rows of a crop store to train and to validate on, and the class of every row."""

    store: CropStore
    labels: Indices
    train: Indices
    val: Indices = field(default_factory=NO_ROWS.copy)
    # The last so many of `train` only help: each epoch draws a few, so as not to drown the others.
    spare: int = 0


@dataclass(frozen=True)
class Outcome:
    history: list[Epoch]
    kept: Epoch


class Trainer:
    """Trains one network by one schedule. The calling thread does all the work on the device."""

    def __init__(
        self,
        network: Network,
        data: TrainingData,
        schedule: Schedule,
        device: torch.device,
        seed: int,
        teachers: Sequence[Checkpoint] = (),
    ) -> None:
        self._network, self._data, self._schedule = network, data, schedule
        self._device, self._seed = device, seed
        self._labels = data.labels[data.train]
        events = [data.store.examples[row].event for row in data.train]
        self._events = np.unique(events, return_inverse=True)[1]
        self._targets = functional.one_hot(
            torch.from_numpy(data.labels), network.class_count
        ).float()
        has_pre = np.array(data.store.has_pre)[data.train]
        weights = balance.class_weights(self._labels, schedule.imbalance)
        paired = weights * balance.pair_weights(self._labels, has_pre)
        self._weights = torch.tensor(np.stack([weights, paired], axis=1), dtype=torch.float32)
        self._with_pre = network.architecture.uses_pre and bool(has_pre.any())
        self._teachers = [Teacher(each.network, each.temperature) for each in teachers]
        self._networks = [network, *(teacher.network for teacher in teachers)]
        # The layers that an earlier training has measured. New ones must learn their statistics.
        self._trained_norms = [
            each
            for each in network.modules()
            if isinstance(each, (nn.BatchNorm1d, nn.BatchNorm2d)) and each.num_batches_tracked
        ]

        on_cuda = device.type == "cuda"
        brain_float = on_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        self._half = torch.float16 if on_cuda and not brain_float else torch.bfloat16
        self._is_mixed = on_cuda or (device == CPU and has_fast_bfloat16())
        # Only float16 needs one, and the last PyTorch for Intel Macs lacks this class.
        self._scaler = torch.amp.grad_scaler.GradScaler() if on_cuda and not brain_float else None

    def fit(self, progress: Progress, resume_from: Path | None = None) -> Outcome:
        """Trains the network in place, and leaves it on the CPU, ready for inference."""
        schedule = self._schedule
        layout = memory_format_for(self._device)
        for network in self._networks:
            network.to(self._device, memory_format=layout)  # type: ignore[call-overload]
        optimiser = self._optimiser()
        state = TrainingState(self._network, optimiser, resume_from)
        if state.history:
            progress.log(f"Resuming after epoch {len(state.history)}.")
        steps = len(self._plan(0))
        done = steps * len(state.history)
        for each in self._network.modules():
            # With few steps an epoch, the usual statistics would lag far behind the weights.
            if isinstance(each, nn.BatchNorm2d):
                each.momentum = min(max(each.momentum or 0, 2 / steps), 1)
        rates = LambdaLR(
            optimiser, lambda step: _rate((done + step + 0.5) / steps / schedule.epochs)
        )
        advance = progress.counter("Training, step", steps * schedule.epochs - done)
        example = self._data.store.take(self._data.train[:1])
        on_cpu = self._device == CPU
        with fast_convolutions(self._network.eval(), example) if on_cpu else nullcontext():
            while not self._is_finished(state):
                state.record(self._epoch(len(state.history), rates, advance))
                state.save(always=self._is_finished(state))
                last = state.history[-1]
                if len(self._data.val):
                    progress.log(
                        f"Epoch {len(state.history)} of {schedule.epochs}: loss "
                        f"{last.train_loss:.3f}, validation loss {last.val_loss:.3f} and accuracy "
                        f"{last.val_accuracy:.1%}"
                    )
        if schedule.patience:
            self._network.load_state_dict(state.best_weights)
        optimiser.zero_grad()
        for network in self._networks:
            network.to(CPU).eval()
        return Outcome(state.history, state.history[state.best_epoch if schedule.patience else -1])

    def _is_finished(self, state: TrainingState) -> bool:
        done, patience = len(state.history), self._schedule.patience
        stale = done - 1 - state.best_epoch if done else 0
        return done >= self._schedule.epochs or 0 < patience <= stale

    def _optimiser(self) -> torch.optim.Optimizer:
        schedule, groups = self._schedule, defaultdict(list)
        pretrained = {each for part in self._network.backbones for each in part.parameters()}
        for weights in self._network.parameters():
            share = schedule.backbone_rate if weights in pretrained else 1.0
            weights.requires_grad_(share > 0)
            if share:
                groups[share, schedule.weight_decay if weights.ndim > 1 else 0.0].append(weights)
        settings = [
            {"params": members, "lr": share * schedule.learning_rate, "weight_decay": decay}
            for (share, decay), members in groups.items()
        ]
        if schedule.optimiser == "muon":
            return Muon(settings, self._half if self._is_mixed else torch.float32)
        return torch.optim.AdamW(settings, fused=self._device.type == "cuda")

    def _plan(self, epoch: int) -> list[Indices]:
        """An epoch's batches. They depend on the seed and the epoch alone, so a run can resume."""
        random = np.random.default_rng([self._seed, epoch])
        own = len(self._labels) - self._data.spare
        order = balance.draw_epoch(
            self._labels[:own], self._events[:own], self._schedule.imbalance, random
        )
        if self._data.spare:
            spares = own + random.permutation(self._data.spare)[: int(own * _SPARES_PER_EXAMPLE)]
            order = random.permutation(np.concatenate([order, spares]))
        size = min(self._schedule.batch_size, len(order))
        # One shape for all batches: a GPU plans afresh for each new one.
        return list(np.resize(order, (math.ceil(len(order) / size), size)))

    def _load(self, positions: Indices) -> tuple[Crops, Tensor, Tensor]:
        rows = self._data.train[positions]
        crops, targets = self._data.store.take(rows), self._targets[rows]
        # This runs in other threads, which must not use MPS. `_step` moves the batch there.
        send = partial(upload, device=CPU if self._device.type == "mps" else self._device)
        return crops.map(send), send(targets), send(self._weights[positions])

    def _epoch(self, epoch: int, rates: LambdaLR, advance: Callable[[int], None]) -> Epoch:
        torch.manual_seed(self._seed * 10_007 + epoch)
        self._network.train()
        for backbone in self._network.backbones:
            backbone.train(self._schedule.backbone_rate > 0 and not self._schedule.fixed_statistics)
        for norm in self._trained_norms if self._schedule.fixed_statistics else ():
            norm.eval()
        plan, total = self._plan(epoch), torch.zeros((), device=self._device)
        began, working = time.perf_counter(), 0.0
        with closing(ordered_map(self._load, plan, workers=2)) as batches:
            for batch in batches:
                step_began = time.perf_counter()
                total += self._step(rates.optimizer, *batch)
                rates.step()
                working += time.perf_counter() - step_began
                advance(1)
        busy = working / (time.perf_counter() - began)
        if not total.isfinite():
            raise UserError("Training diverged. Try again with a lower learning rate.")
        if not len(self._data.val):
            return Epoch(float(total) / len(plan), math.nan, math.nan, 1.0, busy)
        outputs, labels = map(torch.cat, zip(*self._validate(advance)))
        temperature, val_loss = fit_temperature(outputs, labels)
        accuracy = float((outputs.argmax(dim=1) == labels).float().mean())
        return Epoch(float(total) / len(plan), val_loss, accuracy, temperature, busy)

    def _step(
        self, optimiser: torch.optim.Optimizer, crops: Crops, targets: Tensor, weights: Tensor
    ) -> Tensor:
        augmentation, send = self._schedule.augmentation, partial(upload, device=self._device)
        crops, targets, weights = crops.map(send), send(targets), send(weights)
        crops = with_repainted_roofs(crops, targets, augmentation.repainted)
        crops, targets, is_drawn = with_drawn_damage(crops, targets, augmentation)
        crops, is_unchanged = with_unchanged_pairs(crops, augmentation.unchanged * self._with_pre)
        crops = augmented(crops, augmentation, self._with_pre)
        if augmentation.mixup:
            crops, targets = mixed(crops, targets, augmentation.mixup)
            is_drawn = is_drawn | is_drawn.roll(1)
        batch = TrainingBatch(crops, targets, weights, is_drawn, is_unchanged, self._with_pre)
        task = task_of(self._network.architecture)
        with self._mixed_precision():
            loss = task.loss(self._network, batch, self._schedule, self._teachers)
        optimiser.zero_grad()
        if self._scaler:
            self._scaler.scale(loss).backward()
            self._scaler.unscale_(optimiser)
        else:
            loss.backward()
        if limit := self._schedule.max_gradient_norm:
            nn.utils.clip_grad_norm_(self._network.parameters(), limit)
        if self._scaler:
            self._scaler.step(optimiser)
            self._scaler.update()
        else:
            optimiser.step()
        return loss.detach()

    def _validate(self, advance: Callable[[int], None]) -> Iterator[tuple[Tensor, Tensor]]:
        self._network.eval()
        for rows, crops in self._data.store.batches(self._data.val, self._schedule.batch_size):
            advance(0)
            on_device = crops.map(lambda tensor: upload(tensor, self._device))
            with torch.no_grad(), self._mixed_precision():
                outputs, labels = self._network.predictions(
                    on_device, torch.from_numpy(self._data.labels[rows])
                )
            yield outputs.cpu(), labels.cpu()

    def _mixed_precision(self) -> torch.autocast:
        kind = "cuda" if self._device.type == "cuda" else "cpu"
        return torch.autocast(kind, self._half, enabled=self._is_mixed)


def _rate(done: float) -> float:
    """Returns the share of the peak learning rate: a linear warm-up, and then a cosine."""
    return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
