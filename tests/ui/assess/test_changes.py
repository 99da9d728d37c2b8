from qgis.core import QgsFeature, QgsGeometry, QgsProcessingFeedback, QgsRectangle, QgsVectorLayer

from aftermath.spec.changes import Change
from aftermath.ui.assess.changes import Comparison


def damage_layer(crs, side, rows):
    """Each row is a place in thousandths of a degree along the equator, a grade and a status."""
    layer = QgsVectorLayer(f"Polygon?crs={crs}&field=damage:int&field=dmg_status", "", "memory")
    for place, *values in rows:
        feature, west = QgsFeature(layer.fields()), place * side
        feature.setGeometry(QgsGeometry.fromRect(QgsRectangle(west, 0, west + side / 5, side / 5)))
        feature.setAttributes(values)
        layer.dataProvider().addFeature(feature)
    return layer


def test_buildings_are_compared_by_place_whatever_their_order_and_crs(qgis_app, tmp_path):  # noqa: ARG001
    earlier = [(1, 0, "ok"), (2, 3, "ok"), (3, None, "obscured"), (4, 1, "ok"), (5, 2, "ok")]
    later = [(6, 0, "ok"), (5, 2, "ok"), (4, None, "no-data"), (3, 0, "ok"), (2, 1, "ok")]
    later += [(1, 3, "ok"), (1, None, "duplicate")]
    layers = damage_layer("EPSG:4326", 0.001, earlier), damage_layer("EPSG:3857", 111.32, later)
    counts = Comparison(*layers).write(tmp_path / "c.gpkg", QgsProcessingFeedback())["counts"]
    assert [counts[each] for each in Change] == [1, 1, 2, 1]
    (worse,) = QgsVectorLayer(str(tmp_path / "c.gpkg")).getFeatures("change = 'More damage'")
    assert (worse["dmg_before"], worse["damage"]) == (0, 3)
