import pytest
from qgis.core import (
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsGeometry,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtXml import QDomDocument

from aftermath.spec.fields import GRADE_STEMS
from aftermath.spec.grades import GRADE_LABELS, SEVERE
from aftermath.spec.style import GRADE_COLOURS, damage_style, zone_style

GROUND = "#005500"
FIELDS = "damage:int dmg_review:int dmg_label:string dmg_status:string confidence:double"


def styled(*rows):
    """Buildings of 20 m, all in the same place."""
    fields = "".join(f"&field={each}" for each in FIELDS.split())
    layer, document = (
        QgsVectorLayer(f"Polygon?crs=EPSG:32616{fields}", "", "memory"),
        QDomDocument(),
    )
    for row in rows:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromRect(QgsRectangle(-10, -10, 10, 10)))
        feature.setAttributes([*row, *[None] * (5 - len(row))])
        layer.dataProvider().addFeature(feature)
    document.setContent(damage_style(dict(enumerate(GRADE_LABELS))))
    assert layer.importNamedStyle(document)[0]
    return layer


def colours(layer, scale):
    """From the building's middle eastward."""
    settings, half_m = QgsMapSettings(), scale * 100 / 96 * 0.0254
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setBackgroundColor(QColor(GROUND))
    settings.setOutputSize(QSize(200, 200))
    settings.setOutputDpi(96)
    settings.setExtent(QgsRectangle(-half_m, -half_m, half_m, half_m))
    scope = QgsExpressionContextUtils.mapSettingsScope(settings)
    settings.setExpressionContext(QgsExpressionContext([scope]))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return [job.renderedImage().pixelColor(x, 100).name() for x in range(100, 200)]


def test_close_up_the_roof_shows_through_an_outline():
    found = colours(styled([2]), 500)
    assert set(found[:60]) == {GROUND}
    assert GRADE_COLOURS[2] in found


@pytest.mark.parametrize("scale", [5000, 85_000])
def test_further_out_the_worst_grade_is_seen_on_top(scale):
    assert colours(styled([3], [0], [1]), scale)[:2] == [GRADE_COLOURS[3]] * 2


def test_a_duplicate_does_not_hide_the_grade():
    assert colours(styled([0], [None, None, None, "duplicate"]), 5000)[:2] == [GRADE_COLOURS[0]] * 2


def test_a_reviewed_building_has_a_mark():
    assert colours(styled([2, 2]), 500)[0] == "#ffffff"


def test_the_grade_is_named_locked_and_explained():
    layer = styled([3, None, "Destroyed", "ok", 0.8])
    context = QgsExpressionContext()
    context.setFeature(next(layer.getFeatures()))
    assert "80% sure" in QgsExpression.replaceExpressionText(layer.mapTipTemplate(), context)
    assert layer.attributeAlias(1) == "Reviewer's grade"
    assert layer.editFormConfig().readOnly(0)


def test_a_zone_is_named_translucent_and_coloured_by_its_corrected_totals():
    stems = "".join(f"&field={kind}_{each}:double" for kind in "ne" for each in GRADE_STEMS)
    layer = QgsVectorLayer(f"Polygon?crs=EPSG:32616&field=zone_name:string{stems}", "", "memory")
    (document := QDomDocument()).setContent(zone_style(SEVERE))
    assert layer.importNamedStyle(document)[0]
    assert (layer.labelsEnabled(), layer.labeling().settings().fieldName) == (True, "zone_name")
    assert layer.renderer().categories()[0].symbol().opacity() < 0.5
    steps, context = [], QgsExpressionContext()
    for numbers in ([9, 0, 0, 1] + [None] * 4, [9, 0, 0, 1, 4, 0, 3, 3], [0] * 4 + [None] * 4):
        (feature := QgsFeature(layer.fields())).setAttributes(["A", *numbers])
        context.setFeature(feature)
        steps.append(QgsExpression(layer.renderer().classAttribute()).evaluate(context) or None)
    assert steps == [2, 4, None]
