"""For the panel: a local copy of an image on a web server, which QGIS never opens itself."""

from __future__ import annotations

from dataclasses import replace

from ...spec.declaration import Results
from ...spec.jobs.downloads import ClipArguments
from ..io.rasters.clips import Clip
from ..io.rasters.imagery import open_imagery
from ..io.scenes import raster_source
from ..io.vectors.areas import read_area
from ..runtime.outputs import staged_files
from ..runtime.progress import Progress


def run(arguments: ClipArguments, progress: Progress) -> Results:
    area = read_area(arguments.area) if arguments.area else None
    source = replace(raster_source(arguments.image), may_have_gaps=not arguments.max_size_px)
    with staged_files(arguments.output) as (path,), open_imagery(source) as imagery:
        clip = Clip(imagery, area, is_whole_area=bool(arguments.max_size_px))
        if arguments.max_size_px:
            clip.write_preview(path, arguments.max_size_px)
        else:
            clip.write_downloaded(path, progress)
    return Results({"OUTPUT": arguments.output})
