import shutil
import time
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProject, QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QPoint, Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog, QMainWindow, QShortcut

from aftermath.spec.cards import read_description
from aftermath.spec.reviews import Review, ReviewFile
from aftermath.tools.town import NORTH, WEST
from aftermath.ui.assess_page import SELECTED, VISIBLE
from aftermath.ui.dock import Dock
from aftermath.ui.tasks import Runner

pytestmark = pytest.mark.usefixtures("processing")


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        QTest.qWait(5)


def press(dock, button):
    assert button.isEnabled()
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)
    settle(dock)


def settle(dock):
    until(lambda: not any(each.is_busy for each in dock.findChildren(Runner)))
    QTest.qWait(1)


def type_key(key):
    QTest.keyClick(QgsApplication.focusWidget(), key)


@pytest.fixture
def project(town, tmp_path, qgis_new_project):
    folder = Path(shutil.copytree(town.post.parent, tmp_path / "data"))
    qgis_new_project.addMapLayers(
        [
            QgsRasterLayer(str(folder / "post.tif"), "flight B"),
            QgsRasterLayer(str(folder / "pre.tif"), "flight A"),
            QgsVectorLayer(str(folder / "buildings.gpkg"), "<b>houses"),
        ]
    )
    qgis_new_project.setFileName(str(tmp_path / "work.qgz"))
    return qgis_new_project


@pytest.fixture
def dock(project):
    window, canvas = QMainWindow(), QgsMapCanvas()
    canvas.setDestinationCrs(project.mapLayersByName("flight A")[0].crs())
    window.setCentralWidget(canvas)
    window.dock = Dock(canvas, lambda: None)
    window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, window.dock)
    window.resize(1200, 640)
    window.show()
    window.activateWindow()
    QTest.qWaitForWindowActive(window)
    canvas.setExtent(QgsRectangle(WEST, NORTH - 280, WEST + 420, NORTH))
    dock = window.dock
    dock.canvas = canvas
    yield dock
    if not sip.isdeleted(dock):
        dock.remove()
    sip.delete(window)


@pytest.fixture
def review(dock):
    press(dock, dock.assess.start)
    dock.turn_to(dock.review)
    return dock.review


def grade_by_the_drawing(dock, count, key_of=str):
    reviewing = dock.review.reviewing
    for _ in range(count):
        until(lambda: reviewing.view is not None)
        type_key(key_of(reviewing.feature["drawn"]))


def test_layers_are_guessed_by_date_and_problems_stand_beside_their_field(dock, project):
    page = dock.assess
    assert [each.currentText() for each in page.layers.values()] == [
        "flight B",
        "flight A",
        "<b>houses",
    ]
    assert "xBD" in page.card.text()
    assert page.start.isEnabled()

    QTest.keyClick(page.layers["PRE"], Qt.Key.Key_End)
    page.area.setCurrentIndex(SELECTED)
    page.refresh()
    problems = {name: each.text() for name, each in page.form.notices.items() if each.isVisible()}
    assert set(problems) == {"PRE", "AREA"}
    assert "post-event image" in problems["PRE"]
    assert not page.start.isEnabled()
    assert project.readEntry("aftermath", "PRE")[0] == page.layers["POST"].currentLayer().id()


def test_the_map_extent_is_assessed_alone(dock, project):
    dock.canvas.setExtent(QgsRectangle(WEST, NORTH - 100, WEST + 100, NORTH))
    dock.assess.area.setCurrentIndex(VISIBLE)
    press(dock, dock.assess.start)
    (houses,), layer = project.mapLayersByName("<b>houses"), dock.workspace.layer
    assert 0 < layer.featureCount() == len(list(houses.getFeatures(dock.canvas.extent()))) < 40
    assert layer.renderer().classAttribute() == "damage"
    assert "Destroyed" in dock.assess.counts.text()


def test_keys_grade_skip_undo_and_blink_and_verdicts_survive_a_new_run(dock, review):
    stolen = QShortcut(QKeySequence("S"), dock.parent())  # as QGIS's snapping is
    stolen.activated.connect(pytest.fail)
    press(dock, review.queues["teach"])
    reviewing, ids = review.reviewing, []
    for key in "3sun":
        ids.append(reviewing.turn.feature_id)
        assert dock.canvas.extent().contains(reviewing.feature.geometry().boundingBox())
        type_key(key)
    type_key("z")
    assert reviewing.turn.feature_id == ids[3]
    QTest.keyPress(review.pair, "b")
    assert review.pair.is_blinking
    assert set(review.pair.pictures) == {"pre", "post"}
    QTest.keyRelease(review.pair, "b")
    assert not review.pair.is_blinking

    def shown():
        features = map(dock.workspace.layer.getFeature, ids)
        return [(each["dmg_review"] or None, each["dmg_status"]) for each in features]

    expected = [(3, "ok"), (None, "ok"), (None, "unclear"), (None, "ok")]
    assert shown() == expected
    assert [each.verdict for each in reviewing.file.reviews()] == ["destroyed", "unclear"]
    first = dock.workspace.layer
    dock.turn_to(dock.assess)
    press(dock, dock.assess.start)
    assert dock.workspace.layer is not first
    assert shown() == expected


@pytest.mark.usefixtures("review")
def test_a_click_on_the_map_reviews_that_building(dock):
    layer = dock.workspace.layer
    dock.canvas.setLayers([layer])
    place = dock.canvas.getCoordinateTransform().transform(
        layer.getFeature(7).geometry().centroid().asPoint()
    )
    QTest.mouseClick(
        dock.canvas.viewport(),
        Qt.MouseButton.LeftButton,
        pos=QPoint(round(place.x()), round(place.y())),
    )
    settle(dock)
    type_key("2")
    assert layer.getFeature(7)["damage"] == 2


def test_adapt_regrades_the_layer_and_can_be_undone(dock, review):
    def grades():
        return [each["dmg_model"] for each in dock.workspace.layer.getFeatures()]

    before = grades()
    press(dock, review.adapting.adapt)
    assert "only 0 usable labels" in review.adapting.run.notice.text()
    press(dock, review.queues["teach"])
    grade_by_the_drawing(dock, 60, lambda drawn: "0011"[drawn])
    press(dock, review.adapting.adapt)
    assert "accuracy went from" in review.adapting.figures.text(), review.adapting.run.notice.text()
    assert grades().count(3) < before.count(3)
    assert "adapted" in dock.assess.model.currentText()
    press(dock, review.adapting.undo)
    assert grades() == before
    assert (
        sum(isinstance(each["dmg_review"], int) for each in dock.workspace.layer.getFeatures())
        == 60
    )


def test_a_fine_tuned_model_is_saved(dock, review, tmp_path, monkeypatch):
    saved = tmp_path / "mine.safetensors"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(saved), ""))
    press(dock, review.queues["teach"])
    grade_by_the_drawing(dock, 36, lambda drawn: "3210"[drawn])
    review.adapting.fine_tune.trigger()
    until(lambda: review.adapting.save.isEnabled() or review.adapting.run.notice.text(), 200)
    review.adapting.save.trigger()
    assert read_description(str(saved))["card"]["method"] == "fine-tune"


def test_a_tile_layer_is_kept_for_reviewing_without_a_connection(dock, project, tiles, tmp_path):
    served = Path(shutil.copytree(tiles, tmp_path / "served"))
    source = f"type=xyz&zmax=19&url={served.as_uri()}/{{z}}/{{x}}/{{y}}.png"
    layer, box = (
        project.addMapLayer(QgsRasterLayer(source, "web", "wms")),
        dock.assess.layers["POST"],
    )
    assert layer.isValid()
    settle(dock)
    box.setLayer(layer)
    box.activated.emit(box.currentIndex())
    press(dock, dock.assess.start)
    until(lambda: dock.workspace.layer is not None)
    shutil.rmtree(served)
    dock.turn_to(dock.review)
    press(dock, dock.review.queues["teach"])
    until(lambda: set(dock.review.pair.pictures) == {"pre", "post"})
    assert {"ok", "no-data"} <= {each["dmg_status"] for each in dock.workspace.layer.getFeatures()}


def test_a_blind_check_verifies_the_report(dock, review, project):
    node = project.layerTreeRoot().findLayer(dock.workspace.layer)
    press(dock, review.queues["check"])
    assert not node.isVisible()
    assert "hidden" in review.caption.text()
    grade_by_the_drawing(dock, 25)
    dock.turn_to(dock.report)
    assert node.isVisible()
    press(dock, dock.report.start)
    assert "more checks" in dock.report.state.text()
    assert "Verified by" in Path(dock.report.page.path).read_text()
    assert project.mapLayersByName("Damage by zone")


def test_a_colleagues_file_merges_and_the_disagreement_is_listed(dock, review, tmp_path):
    press(dock, review.queues["teach"])
    building = review.reviewing.turn.feature_id
    type_key("1")
    (mine,), theirs = review.reviewing.file.reviews(), ReviewFile(tmp_path / "theirs.gpkg")
    theirs.create()
    theirs.add([Review(mine.lon, mine.lat, "destroyed", "map", "Ben")])
    review.files.merge([str(theirs.path)])
    settle(dock)
    assert not review.adapting.run.notice.text()
    assert dock.workspace.layer.getFeature(building)["damage"] == 3
    item = review.files.disagreements.item(0)
    assert item.text().endswith("minor, Ben: destroyed")
    review.files.disagreements.itemActivated.emit(item)
    assert review.reviewing.turn.feature_id == building


def test_the_search_and_engine_pages(dock, project, photos):
    dock.turn_to(dock.search)
    dock.search.image.setLayer(project.mapLayersByName("flight B")[0])
    dock.search.photos.setFilePath(str(photos))
    press(dock, dock.search.heatmap)
    press(dock, dock.search.triage)
    names = [each.name() for each in project.layerTreeRoot().children()[:3]]
    assert names == ["Ranked photos", "Hotspots", "Damage heatmap"]
    assert "broken.jpg" in dock.search.run.notice.text()
    dock.turn_to(dock.engine)
    press(dock, dock.engine.test)
    assert "It works" in dock.engine.status.text()


def test_it_reopens_with_the_project(dock, review, project):
    path, name = project.fileName(), dock.workspace.layer.name()
    project.write()
    project.clear()
    assert not review.queues["teach"].isEnabled()
    project.read(path)
    settle(dock)
    assert (review.layer.currentText(), dock.assess.layers["PRE"].currentText()) == (
        name,
        "flight A",
    )
    press(dock, review.queues["teach"])
    assert review.reviewing.view


@pytest.mark.parametrize("blow", ["remove the layers", "close the project", "unload"])
def test_it_survives_in_mid_run(dock, review, project, blow):
    press(dock, review.queues["teach"])
    review.adapting.regrade()
    dock.assess.start.click()
    if blow == "unload":
        dock.remove()
        QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        project.aboutToBeCleared.emit()
        sip.delete(dock)
    else:
        (project.removeAllMapLayers if blow == "remove the layers" else project.clear)()
        QTest.keyClick(review.pair, "1")
        assert review.reviewing is None
    until(lambda: not QgsApplication.taskManager().countActiveTasks())
    QTest.qWait(20)
    assert len(QgsProject.instance().mapLayers()) == {"unload": 4, "close the project": 0}.get(
        blow, 1
    )
