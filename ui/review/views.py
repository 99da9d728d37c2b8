"""Asks the engine for the pictures of buildings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from qgis.core import QgsProcessingFeedback
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...algorithms.job import Values
from ...spec.jobs.panel import VIEWS
from ..tasks import run_job
from ..viewer.pictures import Pair, PictureCache, decoded
from .line import Line


@dataclass(frozen=True)
class Framing:
    """How much ground a picture shows. `context` times more is fetched, to pan and zoom out."""

    min_width_m: float
    context: float
    max_size_px: int


CLOSE, WIDE = Framing(40, 2, 896), Framing(250, 1.6, 896)
THUMBNAIL, WIDE_THUMBNAIL = Framing(30, 1.25, 288), Framing(100, 1.1, 288)
_TURNS_AHEAD, _SHEETS_AHEAD, _BATCH = 24, 2, 10
_OFFLINE_TITLES = ("Before (offline: less detail)", "After (offline: less detail)")


def _loader(
    arguments_for: Callable[[int], Values], keys: list[tuple[Framing, int]]
) -> Callable[[QgsProcessingFeedback], list[Pair]]:
    """Returns the work that fetches the first pictures, as far as they share framing and image."""
    framing, layer_arguments = keys[0][0], arguments_for(keys[0][1])
    alike = takewhile(lambda n: (n[0], arguments_for(n[1])) == (framing, layer_arguments), keys)
    ids = [feature_id for _, feature_id in alike]
    arguments = {
        **layer_arguments,
        "IDS": ids,
        "MIN_WIDTH": framing.min_width_m,
        "CONTEXT": framing.context,
        "MAX_SIZE": framing.max_size_px,
    }

    def load(feedback: QgsProcessingFeedback) -> list[Pair]:
        return [
            Pair(
                decoded(view.get("pre")),
                decoded(view.get("post")),
                _OFFLINE_TITLES if view.get("has_gaps") else Pair.titles,
                rings=view.get("outline", ()),
                width_m=view.get("width_m", 0),
                focus=1 / framing.context,
            )
            for view in run_job(VIEWS, arguments, feedback)["views"]
        ]

    return load


class Prefetcher(QObject):
    """Fetches the pictures of what a line shows, and of what it will show next."""

    arrived = pyqtSignal()
    failed = pyqtSignal(str)

    def __init__(self, parent: QObject, arguments_for: Callable[[int], Values]) -> None:
        super().__init__(parent)
        self._cache = PictureCache(self, partial(_loader, arguments_for), _BATCH)
        self._cache.arrived.connect(self.arrived)
        self._cache.runner.ended.connect(self.failed)
        self.is_wide = False

    def picture(self, feature_id: int) -> Pair | None:
        """Returns a building's large pictures, if they have arrived."""
        return self._cache.get((WIDE if self.is_wide else CLOSE, feature_id))

    def thumbnail(self, feature_id: int) -> Pair | None:
        """Returns a building's pictures for a contact sheet, if they have arrived."""
        return self._cache.get((WIDE_THUMBNAIL if self.is_wide else THUMBNAIL, feature_id))

    def follow(self, line: Line) -> None:
        """Fetches what is missing, the most urgent first."""
        large, small = (WIDE, WIDE_THUMBNAIL) if self.is_wide else (CLOSE, THUMBNAIL)
        turns = [(large, each.feature_id) for each in line.coming_turns(_TURNS_AHEAD)]
        if not line.sheet:
            self._cache.want(turns[:1], turns[1:])
            return
        shown = [(small, each.feature_id) for each in line.sheet.turns]
        exceptions = [(large, key) for key, each in line.sheet.exceptions.items() if not each]
        later = [(small, each.feature_id) for each in line.coming_sheets(_SHEETS_AHEAD)]
        self._cache.want(turns or shown, [*shown, *exceptions, *later])

    def close(self) -> None:
        """Stops fetching."""
        self._cache.runner.cancel()
