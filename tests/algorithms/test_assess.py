import shutil
import subprocess

import pyogrio
import pytest
import rasterio
from osgeo import ogr
from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsMultiBandColorRenderer,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsRasterLayer,
    QgsRenderContext,
    QgsVectorLayer,
)

from aftermath.bridge.pool import stop_workers
from aftermath.spec.fields import DAMAGE_FIELDS, NOT_ASSESSED
from aftermath.spec.grades import GRADE_TITLES
from aftermath.tools.town import CRS, NORTH, WEST

ADDED = [field.name for field in DAMAGE_FIELDS]
X, Y = WEST + 100, NORTH - 100
SQUARE = f"POLYGON(({X} {Y}, {X + 9} {Y}, {X + 9} {Y + 9}, {X} {Y + 9}, {X} {Y}))"


def column(layer, name):
    return [feature[name] for feature in layer.getFeatures()]


def shapes(layer):
    return [feature.geometry().asWkt() for feature in layer.getFeatures()]


def legend(layer):
    return [category.label() for category in layer.renderer().categories()]


def memory_layer(rows, fields="", kind="Polygon"):
    layer = QgsVectorLayer(f"{kind}?crs={CRS}{fields}", "sketch", "memory")
    for wkt, *attributes in rows:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        feature.setAttributes(attributes)
        assert layer.dataProvider().addFeature(feature)
    return layer


def test_every_footprint_comes_out_once_in_order(assess, town):
    footprints, result = QgsVectorLayer(str(town.footprints)), assess()
    assert result.fields().names() == footprints.fields().names() + ADDED
    assert column(result, "address") == column(footprints, "address")
    assert shapes(result) == shapes(footprints)
    assert result.crs() == footprints.crs()
    assert set(column(result, "dmg_status")) == {"ok", "outside"}
    for feature in result.getFeatures():
        assert (feature["damage"] == NULL) == (feature["dmg_status"] == "outside")


def test_without_a_pre_event_image_buildings_are_graded_post_only(assess):
    assert set(column(assess(PRE=None, DEVICE="cpu"), "dmg_status")) == {"post-only", "outside"}


@pytest.mark.parametrize("name", ["dégâts.gpkg", "damage.shp", "damage.fgb"])
def test_a_file_opens_with_its_order_style_and_metadata(assess, town, tmp_path, name):
    layer = QgsVectorLayer(assess(OUTPUT=str(tmp_path / name)))
    layer.loadDefaultMetadata()
    assert column(layer, "address") == column(QgsVectorLayer(str(town.footprints)), "address")
    assert legend(layer) == [*GRADE_TITLES, NOT_ASSESSED]
    assert "post.tif" in layer.metadata().abstract()
    assert not any(tmp_path.glob(".*"))


def test_an_unassessed_building_is_drawn_hatched(assess):
    layer, context = assess(), QgsRenderContext()
    renderer = layer.renderer().clone()
    renderer.startRender(context, layer.fields())
    for feature in layer.getFeatures():
        top = renderer.symbolForFeature(feature, context).symbolLayers()[-1]
        assert (top.layerType() == "LinePatternFill") == (feature["dmg_status"] == "outside")
    renderer.stopRender(context)


@pytest.mark.parametrize("name", [None, "damage.gpkg"])
def test_the_result_loads_styled(processing, inputs, qgis_new_project, tmp_path, monkeypatch, name):
    monkeypatch.setattr("processing.gui.Postprocessing.iface", None)  # it has no layer tree view
    output = str(tmp_path / name) if name else "TEMPORARY_OUTPUT"
    processing.runAndLoadResults("aftermath:assess", inputs | {"OUTPUT": output})
    (layer,) = qgis_new_project.mapLayers().values()
    assert legend(layer) == [*GRADE_TITLES, NOT_ASSESSED]
    assert "post.tif" in layer.metadata().abstract()


def test_a_selection_is_assessed_alone(assess, town, qgis_new_project):
    layer = qgis_new_project.addMapLayer(QgsVectorLayer(str(town.footprints)))
    layer.selectByIds([2, 5])
    result = assess(FOOTPRINTS=QgsProcessingFeatureSourceDefinition(layer.id(), True))
    assert sorted(column(result, "address")) == ["2 Drawn Street", "5 Drawn Street"]


def test_crossed_null_and_curved_geometries_each_give_a_feature(assess):
    ogr.SetNonLinearGeometriesEnabledFlag(1)  # pyogrio, in other tests of this process, unsets it
    crossed = f"POLYGON(({X} {Y}, {X + 9} {Y + 9}, {X + 9} {Y}, {X} {Y + 9}, {X} {Y}))"
    circle = f"CURVEPOLYGON(CIRCULARSTRING({X} {Y}, {X + 9} {Y}, {X} {Y}))"
    footprints = memory_layer([[crossed], [""], [circle]], kind="CurvePolygon")
    result = assess(FOOTPRINTS=footprints)
    assert column(result, "dmg_status") == ["ok", "bad-geometry", "ok"]
    assert shapes(result) == shapes(footprints)


@pytest.mark.parametrize(
    ("kind", "fids"), [("integer", [7, 7, 3]), ("integer", [2, 5, 9]), ("string", ["b", "a", "a"])]
)
def test_any_fid_and_clashing_fields_survive(assess, tmp_path, kind, fids):
    rows = [[SQUARE, fid, "mine", "text"] for fid in fids]
    footprints = memory_layer(rows, f"&field=fid:{kind}&field=Damage:string&field=geom:string")
    for _ in ("a new file", "the same file again"):
        layer = QgsVectorLayer(assess(FOOTPRINTS=footprints, OUTPUT=str(tmp_path / "out.gpkg")))
        assert column(layer, "fid") == fids
        assert column(layer, "Damage_1") == ["mine"] * 3


@pytest.mark.parametrize(
    "output", ["{}", "{}|layername=work", "ogr:dbname='{}' table=\"work\" (geom)"]
)
def test_a_geopackage_keeps_its_other_layers(assess, town, tmp_path, output):
    package = shutil.copy(town.footprints, tmp_path / "work.gpkg")
    still_open = QgsVectorLayer(f"{package}|layername=buildings")
    for pre, status in ((str(town.pre), "ok"), (None, "post-only")):
        layer = QgsVectorLayer(assess(PRE=pre, OUTPUT=output.format(package)))
        assert sorted(pyogrio.list_layers(package)[:, 0]) == ["buildings", "layer_styles", "work"]
        assert column(layer, "address") == column(still_open, "address")
        assert status in column(layer, "dmg_status")
        assert legend(layer) == [*GRADE_TITLES, NOT_ASSESSED]


def test_an_input_is_never_the_output(assess, town, tmp_path):
    package = str(shutil.copy(town.footprints, tmp_path / "work.gpkg"))
    for output in (package, f"{package}|layername=Buildings"):
        with pytest.raises(QgsProcessingException, match="would overwrite the input FOOTPRINTS"):
            assess(FOOTPRINTS=package, OUTPUT=output)
    assert assess(FOOTPRINTS=package, OUTPUT=f"{package}|layername=damage").endswith("=damage")


@pytest.fixture
def raster_without_crs(town, tmp_path):
    path = tmp_path / "unplaced.tif"
    with (
        rasterio.open(town.post) as post,
        rasterio.open(path, "w", **{**post.profile, "crs": None}) as copy,
    ):
        copy.write(post.read())
    return str(path)


def test_a_crs_set_in_qgis_is_used(assess, raster_without_crs):
    post = QgsRasterLayer(raster_without_crs)
    post.setCrs(QgsCoordinateReferenceSystem(CRS))
    assert column(assess(POST=post), "damage") == column(assess(), "damage")


@pytest.fixture
def assert_refused(assess, tmp_path):
    """Checks for one plain message, and that an earlier output stays as it was."""
    folder = tmp_path / "results"
    folder.mkdir()
    output = folder / "damage.gpkg"
    assess(OUTPUT=str(output))
    earlier = output.read_bytes()

    def check(words, **changes):
        with pytest.raises(QgsProcessingException, match=words) as raised:
            assess(**{"OUTPUT": str(output), **changes})
        assert "Traceback" not in str(raised.value)
        assert list(folder.iterdir()) == [output]
        assert output.read_bytes() == earlier

    return check


def test_bad_inputs_are_refused_plainly(assert_refused, raster_without_crs, tmp_path):
    junk = tmp_path / "junk.safetensors"
    junk.write_text("junk")
    assert_refused("POST is missing", POST=None)
    assert_refused(r"junk\.safetensors", POST=str(junk))
    assert_refused(r"FOOTPRINTS.*cannot be opened", FOOTPRINTS="missing.gpkg")
    assert_refused(r"unplaced\.tif", POST=raster_without_crs)
    assert_refused(r"junk\.safetensors", MODEL=str(junk))
    assert_refused("Choose one of: auto", DEVICE="abacus")
    assert_refused("sketch", FOOTPRINTS=memory_layer([]))
    assert_refused("sketch", FOOTPRINTS=memory_layer([["POLYGON((0 0, 9 0, 9 9, 0 0))"]]))


def test_the_bands_that_the_layer_shows_are_used(assess, town, tmp_path):
    with (
        rasterio.open(town.post) as post,
        rasterio.open(tmp_path / "mixed.tif", "w", **post.profile) as copy,
    ):
        copy.write(post.read([2, 3, 1]))
    layer = QgsRasterLayer(str(tmp_path / "mixed.tif"))
    layer.setRenderer(QgsMultiBandColorRenderer(layer.dataProvider(), 3, 1, 2))
    assert column(assess(POST=layer), "damage") == column(assess(), "damage")


def test_a_csv_that_qgis_reads_without_geometry_works_by_path_and_as_a_layer(
    assess, town, tmp_path
):
    path = tmp_path / "open_buildings.csv"
    options = ["-t_srs", "EPSG:4326", "-lco", "GEOMETRY=AS_WKT"]
    subprocess.run(["ogr2ogr", *options, path, town.footprints], check=True)
    path.write_text(path.read_text().replace("WKT", "geometry", 1))
    usual = column(assess(), "dmg_status")
    for footprints in (str(path), QgsVectorLayer(str(path))):
        result = assess(FOOTPRINTS=footprints)
        assert column(result, "dmg_status") == usual
        assert legend(result) == [*GRADE_TITLES, NOT_ASSESSED]


def test_gaps_are_filled_without_doubling_the_fields(assess, town, tmp_path):
    west = tmp_path / "west.tif"
    subprocess.run(
        ["gdal_translate", "-srcwin", "0", "0", "400", "560", town.post, west], check=True
    )
    first = assess(POST=str(west))
    filled = assess(FOOTPRINTS=first, BUILDINGS="unassessed")
    assert filled.fields().names() == first.fields().names()
    assert set(column(filled, "dmg_image")) == {"west.tif", "post.tif", NULL}


@pytest.mark.parametrize("name", ["missing/damage.gpkg", "folder.gpkg", "text.gpkg", "damage.xyz"])
def test_an_unwritable_output_is_refused_before_the_work(assess, tmp_path, name):
    (tmp_path / "folder.gpkg").mkdir()
    (tmp_path / "text.gpkg").write_text("notes")
    feedback = QgsProcessingFeedback()
    with pytest.raises(QgsProcessingException, match="Cannot write"):
        assess(feedback, OUTPUT=str(tmp_path / name))
    assert feedback.progress() == 0


def test_a_cancel_writes_nothing(assert_refused):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda _: feedback.cancel())
    assert_refused("Cancelled", feedback=feedback, PRE=None)


def test_after_a_worker_dies_the_next_run_works(assert_refused, assess):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda _: stop_workers())
    assert_refused("stopped unexpectedly", feedback=feedback, PRE=None)
    assert "ok" in column(assess(), "dmg_status")


def test_it_chains_in_the_modeler(processing, inputs):
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm("chain")
    steps = {
        "aftermath:assess": {name: source.fromStaticValue(path) for name, path in inputs.items()},
        "native:extractbyexpression": {
            "INPUT": source.fromChildOutput("aftermath:assess", "OUTPUT"),
            "EXPRESSION": source.fromStaticValue("damage IS NULL"),
        },
    }
    for algorithm, sources in steps.items():
        step = QgsProcessingModelChildAlgorithm(algorithm)
        step.setChildId(algorithm)
        for name, value in sources.items():
            step.addParameterSources(name, [value])
        model.addChildAlgorithm(step)
    unseen = QgsProcessingModelOutput("unseen")
    unseen.setChildOutputName("OUTPUT")
    model.childAlgorithm(algorithm).setModelOutputs({"unseen": unseen})
    model.updateDestinationParameters()
    (output,) = (each.name() for each in model.destinationParameterDefinitions())
    result = processing.run(model, {output: "TEMPORARY_OUTPUT"})[output]
    assert set(column(result, "dmg_status")) == {"outside"}
