"""Maps an anomaly model's heat over a whole raster."""

from __future__ import annotations

from torch import Tensor

from ...models.anomaly.network import FIELD_STRIDE_PX, HEAT_UPSAMPLING, heat
from ...models.crops import Crops
from ...models.settings import CropRule
from ..geometry.areas import Area
from ..inference.predictor import Predictor
from ..inference.sliding_window import SlidingWindow
from ..io.rasters.imagery import Imagery


def heatmap_of(
    imagery: Imagery, rule: CropRule, predictor: Predictor, area: Area | None
) -> SlidingWindow:
    """Returns the sliding window whose blocks hold the heat."""

    def predict(pictures: Tensor) -> Tensor:
        return heat(predictor.embed(Crops.of_pictures(pictures)))

    stride_px = FIELD_STRIDE_PX // HEAT_UPSAMPLING
    return SlidingWindow(imagery, rule, predict, stride_px, predictor.batch_size, area=area)
