import json

import pytest
from qgis.core import QgsFeature, QgsGeometry, QgsRasterLayer, QgsSettings, QgsVectorLayer
from qgis.PyQt.QtTest import QTest

from aftermath.spec.services import OPENAERIALMAP
from aftermath.tools.open_data import EVENT_DATE
from aftermath.ui.area.choice import EXTENT
from aftermath.ui.layers import project_layers
from aftermath.ui.scenes.dialog import SceneDialog

MARKUP = '<img src="file:///secret"><b>flight'


@pytest.fixture
def catalog_setting():
    yield
    QgsSettings().remove(OPENAERIALMAP.setting)


@pytest.mark.usefixtures("catalog_setting")
def test_from_an_area_and_a_date_to_a_review_without_a_connection(
    user, project, open_data, town, monkeypatch
):
    dock, page = user.dock, user.dock.assess
    open_data.add_town(town)
    item = json.loads((open_data.folder / "events/storm/post.json").read_text())
    item["properties"]["title"] = MARKUP
    open_data.put("events/storm/post.json", item)
    monkeypatch.setenv(OPENAERIALMAP.variable, "no-address-in-tests")
    dock.engine.addresses.fields[OPENAERIALMAP.name].setText(f"{open_data.url}/events/catalog.json")
    user.canvas.setLayers(project_layers())
    user.choose_text(page.form.area.box, EXTENT)
    user.canvas.setLayers([])
    project.removeMapLayers([each.id() for each in project_layers() if each.name() != "Area"])
    QTest.keyClicks(page.form.date, "9/5/2024")
    user.press(page.form.find)
    assert "year first" in page.form.notices["EVENT_DATE"].text()
    page.form.date.selectAll()
    QTest.keyClicks(page.form.date, EVENT_DATE)
    user.wait()
    assert not open_data.requests

    user.click(page.form.find)
    dialog = dock.findChild(SceneDialog)
    user.until(lambda: not dialog.run.runner.is_busy)
    assert dialog.use.isEnabled(), dialog.run.notice.text()
    user.until(lambda: "MB" in dialog.summary.text())
    (before,), (after,) = (each.chosen() for each in dialog.lists.values())
    assert before.text().startswith("2024-03-02, 2 months before  ★ Proposed")
    assert MARKUP in after.text()
    assert "<img" not in after.toolTip()
    preview = after.icon().pixmap(64).toImage()
    assert len({preview.pixel(x, 20) for x in range(60)}) > 20
    user.press(dialog.use)
    drawn = dock.workspace.area
    wider = project.addMapLayer(QgsVectorLayer("Polygon?crs=EPSG:32616", "wider", "memory"))
    feature = QgsFeature()
    feature.setGeometry(QgsGeometry.fromRect(drawn.extent().scaled(1.2)))
    wider.dataProvider().addFeature(feature)
    user.choose_text(page.form.area.box, "wider")
    user.wait()
    assert "Find images again" in page.form.notices["POST"].text()
    user.choose_text(page.form.area.box, "Area")
    page.buildings.download.menu().actions()[0].trigger()
    user.wait()
    user.until(lambda: "will download" in page.download_note.text())
    user.press(page.start)
    layer = dock.workspace.layer
    assert layer.featureCount() == page.buildings.layer().featureCount() > 100
    for entry in ("Imagery licence: CC-BY-4.0", "Post-event date: 2024-05-11", "Overture"):
        assert entry in layer.metadata().abstract()
    rasters = [n for n in project.layerTreeRoot().layerOrder() if isinstance(n, QgsRasterLayer)]
    assert [each.name() for each in rasters] == ["After 2024-05-11", "Before 2024-03-02"]
    assert dock.workspace.origin.image_layers("POST") == rasters[:1]
    assert not any(open_data.url in each.source() for each in project_layers())

    path = project.fileName()
    project.write()
    open_data.requests.clear()
    project.read(path)
    user.wait()
    assert dock.assess.images["POST"].first.currentText() == "From the catalog: 2024-05-11"
    assert not open_data.requests
    open_data.is_down = True
    dock.turn_to(dock.review)
    user.until(lambda: dock.review.station.view.pair or dock.review.station.notice.text())
    assert dock.review.station.view.pair.right
