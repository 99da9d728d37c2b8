"""Runs a trained network over a stream of crops, as fast as the device allows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...models.checkpoint import Checkpoint
from ...models.crops import Crops
from ...models.folding import folded
from ...models.fusion import fuse_convolutions
from ...models.network import memory_format_for
from ..runtime.devices import CPU, has_fast_bfloat16, run_on, upload
from ..runtime.memory import is_out_of_memory
from ..runtime.progress import Progress
from ..runtime.threads import WORKERS, ordered_map, shared_cores
from ..types import Floats

# On a CPU a batch should stay in the cache; a GPU needs much more to be kept busy.
_BATCH_PIXELS = {"cpu": 300_000, "mps": 2_400_000, "cuda": 9_500_000}


class Predictor:
    """A copy of a model's network on a device, prepared for inference."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device, progress: Progress) -> None:
        self._checkpoint, self._device, self._progress = checkpoint, device, progress
        size_px = checkpoint.crop_rule.size_px
        input_px = checkpoint.network.architecture.input_px or size_px
        self.batch_size = max(_BATCH_PIXELS[device.type] // input_px**2, 1)
        self._network = folded(checkpoint.network, Crops.noise(1, size_px))
        precision = torch.float32 if device == CPU else torch.float16
        move: Any = self._network.to
        run_on(device, lambda: move(device, precision, memory_format=memory_format_for(device)))
        if device == CPU and has_fast_bfloat16() and self._network.use_bfloat16():
            self.batch_size *= 2
        if device == CPU:
            fuse_convolutions(self._network, Crops.noise(1, size_px))

    def embeddings(self, stream: Iterable[Crops]) -> Iterator[Tensor]:
        """Yields the embeddings of all the crops in order, in batches of `batch_size`."""
        with shared_cores():
            workers = WORKERS if self._device.type == "cpu" else 1
            with closing(ordered_map(self.embed, self._batches(stream), workers)) as results:
                yield from results

    def probabilities(self, stream: Iterable[Crops]) -> Floats:
        batches = map(self._checkpoint.probabilities, self.embeddings(stream))
        # One growing array: many small ones, kept between the large, would splinter the heap.
        rows = (row for batch in batches for row in batch.tolist())
        return np.fromiter(rows, np.dtype((float, len(self._checkpoint.classes))))

    def _batches(self, stream: Iterable[Crops]) -> Iterator[Crops]:
        waiting: list[Crops] = []
        for crops in stream:
            waiting.append(crops)
            if sum(map(len, waiting)) >= (size := self.batch_size):
                joined = Crops.join(waiting)
                whole = len(joined) // size * size
                yield from (joined[start : start + size] for start in range(0, whole, size))
                waiting = [joined[whole:]]
        if sum(map(len, waiting)):
            yield Crops.join(waiting)

    def embed(self, crops: Crops) -> Tensor:
        """Returns the embeddings of one batch, on the CPU. Threads may call it side by side."""
        self._progress.check()
        if len(crops) <= self.batch_size:
            try:
                return run_on(self._device, lambda: self._forward(crops))
            except RuntimeError as error:
                if not is_out_of_memory(error) or len(crops) == 1:
                    raise
                self.batch_size = len(crops) // 2
        # Out here, the failed batch's tensors have been freed.
        half = len(crops) // 2
        return torch.cat([self.embed(crops[:half]), self.embed(crops[half:])])

    @torch.no_grad()
    def _forward(self, crops: Crops) -> Tensor:
        on_device = crops.map(lambda tensor: upload(tensor, self._device))
        return self._network.embed(on_device).float().cpu()
