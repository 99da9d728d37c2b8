"""Examples whose crops are image files: class folders, and the pictures of a crop set."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ...models.crops import Crops
from ...models.settings import CropRule
from ...spec.errors import UserError
from ...spec.grades import parse_grade
from ..footprints import Indices
from ..outlines import rasterise
from .examples import Example

_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")


@dataclass(eq=False)
class PictureSource:
    folder: Path
    crop_rule: CropRule | None = None
    pixel_m: float | None = None
    # For each building: its post file, its pre file, and its outline as WKT; the last two if known.
    entries: list[tuple[str, str, str]] = field(default_factory=list)

    def add(self, post: str, pre: str = "", outline: str = "") -> int:
        self.entries.append((post, pre, outline))
        return len(self.entries) - 1

    @property
    def is_placed(self) -> bool:
        return self.crop_rule is not None

    def cut(self, keys: Indices, rule: CropRule) -> list[tuple[Indices, Crops]]:
        post, pre, outlines = zip(*(self.entries[key] for key in keys))
        shapes = shapely.from_wkt([outline or None for outline in outlines], on_invalid="ignore")
        crops = Crops(
            self._read(post, rule.size_px),
            self._read(pre, rule.size_px),
            rasterise(shapes, rule.size_px)[:, None].byte() * 255,
            torch.tensor([bool(name) for name in pre]),
        )
        return [(np.arange(len(keys)), crops)]

    def _read(self, names: tuple[str, ...], size_px: int) -> Tensor:
        pixels = np.zeros((len(names), size_px, size_px, 3), np.uint8)
        for row, name in enumerate(names):
            if name:
                pixels[row] = np.asarray(_read_picture(self.folder / name, size_px))
        return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def _read_picture(path: Path, size_px: int) -> Image.Image:
    try:
        with Image.open(path) as picture:
            if picture.mode.startswith(("I", "F")):
                raise UserError(f"The image '{path}' is not 8-bit. Save it as 8-bit colour.")
            upright = ImageOps.exif_transpose(picture).convert("RGB")
            return upright.resize((size_px, size_px), Image.Resampling.BILINEAR)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(
            f"Cannot read the image '{path}': it is missing or damaged. Replace or remove it."
        ) from error


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and _is_visible(path))


def _is_visible(path: Path) -> bool:
    return not path.name.startswith((".", "__MACOSX"))


def read_class_folders(folder: Path, event: str, split: str | None) -> Iterator[Example]:
    source = PictureSource(folder)
    for class_folder in subfolders(folder):
        pictures = sorted(
            path.relative_to(folder).as_posix()
            for path in class_folder.rglob("*")
            if path.suffix.lower() in _SUFFIXES and _is_visible(path)
        )
        grade = parse_grade(class_folder.name, f"the folders of '{folder}'") if pictures else None
        if grade is not None:
            for name in pictures:
                # Plain pictures don't say where they were taken, so each is a place of its own.
                yield Example(source, source.add(name), name, grade, event, split, name, False, {})
