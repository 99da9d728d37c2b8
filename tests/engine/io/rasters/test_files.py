"""What a raster depends on is found, and a change in it is noticed."""

import os
import zipfile

import pytest
import rasterio
import rasterio.shutil
from rasterio.vrt import WarpedVRT

from aftermath.engine.io.rasters.files import files_of, version_of
from aftermath.engine.io.rasters.imagery import open_imagery
from aftermath.engine.io.rasters.source import RasterSource


def identity(name):
    with open_imagery(RasterSource(str(name))) as imagery:
        return imagery.identity()


@pytest.fixture
def warped(write, scene, tmp_path):
    """A warped VRT of a VRT of a tile."""
    rasterio.shutil.copy(write("tiles/a.tif", scene), tmp_path / "inner.vrt", driver="VRT")
    with rasterio.open(tmp_path / "inner.vrt") as inner, WarpedVRT(inner, crs="EPSG:3857") as view:
        rasterio.shutil.copy(view, tmp_path / "warped.vrt", driver="VRT")
    return tmp_path / "warped.vrt"


def test_files_under_vrts_in_archives_and_beside_rasters_are_found(warped, tmp_path):
    for name in ("tiles/a.TFW", "tiles/a.tif.msk", "tiles/a.gpkg"):
        (tmp_path / name).touch()
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.write(tmp_path / "tiles/a.tif", "b.tif")
    found = files_of([str(warped), str(tmp_path / "b.zip"), str(tmp_path / "missing.vrt")])
    names = {"warped.vrt", "inner.vrt", "a.tif", "a.TFW", "a.tif.msk", "b.zip"}
    assert {each.name for each in found} == names


def test_a_tile_that_changes_under_a_warped_vrt_changes_the_identity(warped, write, scene):
    first, tile = identity(warped), warped.parent / "tiles/a.tif"
    stamps = tile.stat()
    (tile.parent / "a.tif.aux.xml").write_text("<PAMDataset/>")  # as when QGIS shows it
    assert identity(warped) == first
    scene[:, 1, 1] += 1
    write("tiles/a.tif", scene)
    if os.name != "nt":  # where Python gives no time of a change but this one
        os.utime(tile, ns=(stamps.st_atime_ns, stamps.st_mtime_ns))
    assert identity(warped) != first


def test_a_source_that_hides_its_files_is_never_cached(write, scene, tmp_path):
    write("a.tif", scene)
    rasterio.shutil.copy(f"vrt://{tmp_path}/a.tif?bands=1,2,3", tmp_path / "a.mrf", driver="MRF")
    assert version_of([str(tmp_path / "a.mrf")]) is None
    assert identity(f"GTIFF_DIR:1:{tmp_path}/a.tif") != identity(f"GTIFF_DIR:1:{tmp_path}/a.tif")
