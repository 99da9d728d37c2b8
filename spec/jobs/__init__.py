"""Every job, declared once for the toolbox, the command line, the panel and the engine."""

from __future__ import annotations

from ..declaration import AnyJob
from .adapt import ADAPT
from .anomaly import HEATMAP, TRIAGE
from .assess import ASSESS
from .crops import CROPS
from .detect import DETECT
from .downloads import CLIP, ESTIMATE
from .evaluate import EVALUATE
from .footprints import DOWNLOAD_FOOTPRINTS
from .imagery import FIND_IMAGERY
from .map import MAP
from .panel import VIEWS
from .regrade import REGRADE
from .reviews import CHECK_QUEUE, MATCH
from .status import STATUS
from .summarize import SUMMARIZE
from .train import TRAIN

_PUBLIC: tuple[AnyJob, ...] = (
    ASSESS,
    SUMMARIZE,
    FIND_IMAGERY,
    DOWNLOAD_FOOTPRINTS,
    DETECT,
    HEATMAP,
    TRIAGE,
    CROPS,
    TRAIN,
    ADAPT,
    EVALUATE,
)
_PANEL: tuple[AnyJob, ...] = (MATCH, CHECK_QUEUE, REGRADE, VIEWS, STATUS, ESTIMATE, CLIP)

JOBS = {each.name: each for each in _PUBLIC}
ALGORITHMS = {**JOBS, MAP.name: MAP}  # of the toolbox; the engine has no job for the map
PANEL_JOBS = {each.name: each for each in _PANEL}
