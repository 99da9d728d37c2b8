from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtTest import QTest

from aftermath.ui import tasks


def test_a_blind_check_verifies_the_report(user, review, project):
    report, node = user.dock.deliver, project.layerTreeRoot().findLayer(review.session.layer)
    user.start("check")
    user.until(lambda: review.station.view.pair)
    assert not node.isVisible()
    assert "model" not in review.station.caption.text()
    assert not review.station.pad.buttons["s"].isEnabled()
    user.grade(25)
    user.dock.turn_to(report)
    assert node.isVisible()
    assert not report.start.isEnabled()  # the last verdicts are still on their way to the map
    user.wait()
    assert "of 25 blind checks" in review.learning.text()
    user.press(report.start)
    assert "Corrected" in report.counts.text()
    assert Path(report.map.path).is_file()
    assert project.mapLayersByName("Damage by zone")

    path, dock = project.fileName(), user.dock
    project.write()
    project.clear()
    assert not dock.deliver.counts.text()
    assert not dock.deliver.map.path
    project.read(path)
    dock.turn_to(dock.review)
    user.until(lambda: dock.review.station.view.pair)
    (zones,) = project.mapLayersByName("Damage by zone")
    assert not project.layerTreeRoot().findLayer(zones).isVisible()  # it would tint the roofs
    assert len(dock.review.session.ledger.counted) == 25
    assert dock.assess.images["PRE"].first.currentText() == "flight A"


def test_hotspots_and_photos_are_stepped_through(user, project, photos):
    page = user.dock.quick_look
    view = page.browser.view
    user.dock.turn_to(page)
    assert page.image.first.currentText() == "flight B"
    user.press(page.heatmap)
    clean, heat = view.pair.left, view.pair.right
    assert clean.size() == heat.size()
    assert clean != heat
    user.type(Qt.Key.Key_Right)
    assert page.browser.caption.text().startswith("2 of")
    tour = page.browser.tour
    assert tour.layer.getFeature(tour.feature_id)["rank"] == 2
    assert user.canvas.extent().contains(tour.layer.getGeometry(tour.feature_id).boundingBox())

    page.photos.setFilePath(str(photos))
    user.wait()
    user.press(page.triage)
    assert "broken.jpg" in page.run.notice.text()
    for _ in range(4):
        user.until(lambda: view.pair)
        clean, heat = view.pair.left, view.pair.right
        assert clean.width() / clean.height() == pytest.approx(heat.width() / heat.height(), 0.02)
        user.click(page.browser.onward)
    names = [each.name() for each in project.layerTreeRoot().children()[:3]]
    assert names == ["Ranked photos", "Hotspots", "Damage heatmap"]
    project.removeAllMapLayers()
    assert not page.browser.isVisible()


def test_the_engine_is_tested(user):
    user.dock.turn_to(user.dock.engine)
    user.press(user.dock.engine.test)
    assert "It works" in user.dock.engine.status.text()


@pytest.mark.parametrize("blow", ["remove the layers", "close the project", "unload"])
def test_it_survives_in_mid_run(user, review, project, blow):
    dock, file = user.dock, review.session.file
    user.wait()
    user.type("f3")
    if blow == "unload":
        dock.remove()
        QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        project.aboutToBeCleared.emit()
        sip.delete(dock)
    else:
        (project.removeAllMapLayers if blow == "remove the layers" else project.clear)()
        QTest.keyClick(dock.review.station.view, "1")
        assert dock.review.session is None
    QTest.keyClick(user.canvas, "1")
    user.until(lambda: not tasks._alive)  # noqa: SLF001
    QTest.qWait(20)
    assert len(QgsProject.instance().mapLayers()) == (4 if blow == "unload" else 0)
    assert [each.verdict for each in file.reviews()] == ["destroyed"]
