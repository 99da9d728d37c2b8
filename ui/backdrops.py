"""Puts a catalog's scenes on the map, as local files made from what a job has downloaded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from qgis.core import QgsRasterLayer

from ..algorithms.job import Values
from ..spec.jobs.downloads import CLIP
from .inputs import Inputs
from .layers import BACKDROP_ROLE, add_below_vectors, own_layers, set_role, switch
from .run_bar import RunBar
from .workspace import Workspace

LayerIds = dict[str, list[str]]  # by POST and PRE

_CONTENT_PROPERTY = "aftermath/scenes"
_NAMES = {"PRE": "Before", "POST": "After"}  # in this order, so that the later one lies on top


@dataclass(frozen=True)
class _Backdrop:
    role: str
    name: str
    parameters: Values  # of `clip`

    def layer(self) -> QgsRasterLayer | None:
        """Returns the layer that an earlier job made of the same scenes and area."""
        layers, content = own_layers(BACKDROP_ROLE), str(self.parameters)
        return next((n for n in layers if n.customProperty(_CONTENT_PROPERTY) == content), None)


class Backdrops:
    """Make it before the job. It holds no layer, so she may remove any in the meantime."""

    def __init__(self, bar: RunBar, workspace: Workspace, inputs: Inputs) -> None:
        self._bar, self._workspace = bar, workspace
        images, area = inputs.images, inputs.parameters()["AREA"]
        self.layer_ids = {role: [n.id() for n in each.layers] for role, each in images.items()}
        self._missing = [
            _Backdrop(role, f"{word} {image.title}", {"IMAGE": image.web_files, "AREA": area})
            for role, word in _NAMES.items()
            if (image := images.get(role)) and image.scenes
        ]

    def show(self, is_fresh: bool, done: Callable[[LayerIds], None]) -> None:
        """Calls `done` with the layers that show each image. `is_fresh`: more was downloaded."""
        if not self._missing:
            done(self.layer_ids)
            return
        backdrop, go_on = self._missing.pop(0), partial(self.show, is_fresh, done)
        if (layer := backdrop.layer()) and layer.isValid() and not is_fresh:
            self._keep(backdrop, layer)
            go_on()
            return

        def add(results: Values) -> None:
            if layer := backdrop.layer():
                layer.setDataSource(results["OUTPUT"], layer.name(), "gdal")
            else:
                layer = set_role(QgsRasterLayer(results["OUTPUT"], backdrop.name), BACKDROP_ROLE)
                layer.setCustomProperty(_CONTENT_PROPERTY, str(backdrop.parameters))
                add_below_vectors(layer)
            self._keep(backdrop, layer)
            go_on()

        path = self._workspace.new_path(backdrop.name.lower(), ".tif")
        self._bar.runner.algorithm(CLIP, backdrop.parameters | {"OUTPUT": str(path)}, add)

    def _keep(self, backdrop: _Backdrop, layer: QgsRasterLayer) -> None:
        self.layer_ids[backdrop.role] = [layer.id()]
        # Where the later image has a gap, the earlier one would show ruins as intact.
        switch(layer, backdrop.role == "POST" or "POST" not in self.layer_ids)
