"""Examples that are cut from imagery."""

from __future__ import annotations

from dataclasses import dataclass

from ...models.crops import Crops
from ...models.settings import CropRule
from ..footprints import Footprints, Indices
from ..imagery import RasterSource
from ..scene import open_scene


@dataclass(eq=False)
class SceneSource:
    post: RasterSource
    pre: RasterSource | None
    footprints: Footprints
    pixel_m: float | None = None
    crop_rule: CropRule | None = None

    def cut(self, keys: Indices, rule: CropRule) -> list[tuple[Indices, Crops]]:
        chosen = Footprints(self.footprints.wkb[keys], self.footprints.crs, self.footprints.title)
        with open_scene(self.post, self.pre, chosen, rule) as scene:
            self.pixel_m = scene.post.pixel_m
            return [(cut.indices, cut.crops) for cut in map(scene.cut, scene.blocks())]
