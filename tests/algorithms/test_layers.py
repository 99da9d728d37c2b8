"""How QGIS's layers reach the engine, and what the project's layers are safe from."""

import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing
from itertools import product
from pathlib import Path
from zipfile import ZipFile

import pyogrio
import pytest
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsField,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QVariant

from aftermath.algorithms.request import RequestReader
from aftermath.spec.errors import UserError
from aftermath.spec.formats import VECTOR_FORMATS


@pytest.fixture
def project(processing, qgis_new_project):  # noqa: ARG001
    yield qgis_new_project
    qgis_new_project.clear()


@pytest.fixture
def damage(project, town, tmp_path):
    """Adds a copy of the town to the project, as a damage layer in a file of this name."""

    def add(name):
        sql = ["-sql", "SELECT *, drawn AS damage FROM buildings", "-nln", "grades"]
        subprocess.run(["ogr2ogr", *sql, tmp_path / name, town.footprints], check=True)
        layer = "|layername=grades" * name.endswith(".gpkg")
        return project.addMapLayer(QgsVectorLayer(f"{tmp_path / name}{layer}", name))

    return add


@pytest.fixture
def summarize(processing):
    def run(layer, output="TEMPORARY_OUTPUT", **others):
        parameters = {"INPUT": layer, "OUTPUT": str(output), **others}
        return processing.run("aftermath:summarize", parameters)

    return run


@pytest.fixture
def read(project):
    """Gives what an algorithm would send to the engine."""

    def request(name, **values):
        algorithm = QgsApplication.processingRegistry().algorithmById(f"aftermath:{name}")
        context = QgsProcessingContext()
        context.setProject(project)
        given = {"OUTPUT": "TEMPORARY_OUTPUT", **values}
        return RequestReader(algorithm, given, context).read(algorithm.job)

    return request


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.setSubsetString("damage > 0"),
        lambda layer: layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32617")),
        lambda layer: layer.addExpressionField("1", QgsField("one", QVariant.Int)),
        lambda layer: layer.setProviderEncoding("windows-1251"),
        lambda layer: layer.startEditing() and layer.deleteFeature(1),
    ],
    ids=["filter", "crs", "field", "encoding", "edit"],
)
def test_a_file_goes_by_name_until_qgis_shows_something_else(read, damage, change):
    layer = damage("a.shp")
    path = layer.source()
    assert read("summarize", INPUT=layer.id()).arguments["INPUT"] == path
    change(layer)
    request = read("summarize", INPUT=layer.id())
    assert (list(request.sources), request.originals) == (["INPUT"], {"INPUT": path})


def test_a_layer_in_a_zip_goes_by_name_unless_the_name_is_in_doubt(read, damage, tmp_path):
    damage("a.shp")
    for name, folders in (("one.zip", ["east"]), ("two.zip", ["east", "west"])):
        with ZipFile(tmp_path / name, "w") as archive:
            for folder, file in product(folders, tmp_path.glob("a.*")):
                archive.write(file, f"{folder}/{file.name}")
        layer = QgsVectorLayer(f"/vsizip/{tmp_path / name}/east/a.shp|layername=a")
        by_name = f"{tmp_path / name}|layername=a" if len(folders) == 1 else None
        assert read("summarize", INPUT=layer).arguments["INPUT"] == by_name


def test_a_path_goes_by_name_even_after_processing_has_opened_it(damage, project):
    path = damage("a.kml").source()
    project.clear()
    algorithm = QgsApplication.processingRegistry().algorithmById("aftermath:summarize")
    context, values = QgsProcessingContext(), {"INPUT": path, "OUTPUT": "TEMPORARY_OUTPUT"}
    assert algorithm.parameterAsVectorLayer(values, "INPUT", context)
    assert RequestReader(algorithm, values, context).read(algorithm.job).arguments["INPUT"] == path


def test_several_rasters_go_together_if_they_are_shown_alike(read, project, town):
    layers = project.addMapLayers([QgsRasterLayer(str(each)) for each in (town.post, town.pre)])
    values = {"POST": [layers[0].id(), layers[1]], "FOOTPRINTS": str(town.footprints)}
    assert read("assess", **values).arguments["POST"] == [str(town.post), str(town.pre)]
    layers[0].setRenderer(QgsMultiBandColorRenderer(layers[0].dataProvider(), 3, 2, 1))
    with pytest.raises(UserError, match="or give POST_BANDS"):
        read("assess", **values)
    assert read("assess", **values, POST_BANDS="1,2,3").arguments["POST_BANDS"] == "1,2,3"
    layers[1].setRenderer(QgsMultiBandColorRenderer(layers[1].dataProvider(), 3, 2, 1))
    assert read("assess", **values).arguments["POST_BANDS"] == "3,2,1"


def test_the_file_behind_a_selection_is_never_the_output(summarize, damage):
    layer = damage("a.gpkg")
    layer.selectByIds([1, 2])
    selection = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    with pytest.raises(QgsProcessingException, match="would overwrite the input INPUT"):
        summarize(selection, layer.source())
    export = summarize(selection, EXPORT="TEMPORARY_OUTPUT")["EXPORT"]
    own = layer.fields().names()
    assert export.fields().names()[: len(own) + 1] == [*own, "dmg_class"]
    assert "Damage layer: a.gpkg" in export.metadata().abstract()
    assert export.featureCount() == 2


def test_an_output_that_the_project_has_open_is_refused_at_once(read, damage, project, town):
    source, shown, edited = damage("a.fgb"), damage("b.shp"), damage("c.gpkg")
    with pytest.raises(UserError, match=r"is open in QGIS, as the layer 'b\.shp'"):
        read("summarize", INPUT=source, OUTPUT=shown.source())
    project.addMapLayer(QgsRasterLayer(str(town.pre), "heat"))
    with pytest.raises(UserError, match="is open in QGIS, as the layer 'heat'"):
        read("heatmap", IMAGE=str(town.post), OUTPUT=str(town.pre))
    read("summarize", INPUT=source, OUTPUT=edited.source())
    edited.startEditing()
    with pytest.raises(UserError, match="is being edited"):
        read("summarize", INPUT=source, OUTPUT=edited.source())


def test_edits_to_another_layer_survive_and_a_copy_has_ours(summarize, damage, project, tmp_path):
    edited, source = damage("work.gpkg"), damage("a.fgb")
    edited.startEditing()
    edited.changeAttributeValue(1, edited.fields().indexOf("address"), "edited")
    zones = summarize(source, tmp_path / "work.gpkg")["OUTPUT"]
    assert edited.commitChanges()
    shown = project.addMapLayer(QgsVectorLayer(zones))
    assert shown.featureCount() > 1
    assert shown.renderer().type() == "categorizedSymbol"
    source.selectByIds([1])
    summarize(QgsProcessingFeatureSourceDefinition(source.id(), True), zones)
    assert shown.featureCount() == 1
    with closing(sqlite3.connect(shutil.copy(tmp_path / "work.gpkg", tmp_path / "copy"))) as copy:
        assert copy.execute("SELECT address FROM grades WHERE fid = 1").fetchall() == [("edited",)]
        assert copy.execute("SELECT count(*) FROM work").fetchall() == [(1,)]


def test_every_format_that_a_dialog_offers_opens_in_qgis(summarize, damage, tmp_path):
    algorithm = QgsApplication.processingRegistry().algorithmById("aftermath:summarize")
    offered = algorithm.parameterDefinition("EXPORT").supportedOutputVectorLayerExtensions()
    assert [f".{each}" for each in offered] == list(VECTOR_FORMATS)
    source = damage("a.gpkg")
    for each in offered:
        export = summarize(source, EXPORT=str(tmp_path / f"to {each}.{each}"))["EXPORT"]
        layer = QgsVectorLayer(export)
        assert sum(1 for _ in layer.getFeatures()) == source.featureCount(), each
        assert layer.isSpatial() == (each != "xlsx")


def test_a_table_of_a_database_is_written_unless_it_is_the_input(
    summarize, project, tmp_path, town
):
    options = ["-dsco", "SPATIALITE=YES", "-sql", "SELECT *, drawn AS damage FROM buildings"]
    database = tmp_path / "a.sqlite"
    subprocess.run(["ogr2ogr", *options, "-nln", "a", database, town.footprints], check=True)
    table = f"dbname='{database}' table=\"{{}}\" (geom)".format
    source = project.addMapLayer(QgsVectorLayer(table("a"), "a", "spatialite"))
    with pytest.raises(QgsProcessingException, match="would overwrite the input INPUT"):
        summarize(source, f"spatialite://{table('A')}")
    summarize(source, f"spatialite://{table('zones')}")
    assert pyogrio.read_info(database, "zones")["features"] > 1


def test_a_shapefile_that_is_cut_short_is_refused(summarize, damage):
    layer = damage("a.shp")
    table = Path(layer.source()).with_suffix(".dbf")
    table.write_bytes(table.read_bytes()[: table.stat().st_size // 2])
    layer.reload()
    layer.setProviderEncoding("windows-1251")  # so that QGIS reads it, not the engine
    with pytest.raises(QgsProcessingException, match="cut short"):
        summarize(layer)


def test_the_export_may_be_a_kmz(summarize, damage, tmp_path):
    found = summarize(damage("a.gpkg"), EXPORT=str(tmp_path / "earth.kmz"))
    assert zipfile.ZipFile(found["EXPORT"]).namelist()[0] == "doc.kml"
