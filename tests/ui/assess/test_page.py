import re
import subprocess
import sys
from random import Random

from osgeo import gdal
from qgis.core import QgsFeature, QgsGeometry, QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtCore import QPoint, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QListWidget, QMessageBox

from aftermath.tools.town import NORTH, WEST, draw_town
from aftermath.ui import downloads
from aftermath.ui.area.choice import EXTENT


def test_layers_are_guessed_by_date_and_problems_stand_beside_their_field(user, project):
    district = QgsVectorLayer("Polygon?crs=EPSG:32616", "osm districts", "memory")
    feature = QgsFeature()
    feature.setGeometry(QgsGeometry.fromRect(QgsRectangle(WEST, NORTH - 900, WEST + 900, NORTH)))
    district.dataProvider().addFeature(feature)
    project.addMapLayer(district)
    user.wait()
    page = user.dock.assess
    post, pre = (each.first for each in page.images.values())
    shown = [each.currentText() for each in (post, pre, page.buildings.box)]
    assert shown == ["flight B", "flight A", "<b>houses"]
    assert "xBD" in page.options.card.text()
    assert page.start.isEnabled()

    QTest.keyClick(pre, Qt.Key.Key_End)
    page.buildings.selected_only.setChecked(True)
    page.refresh()
    problems = {name: each.text() for name, each in page.form.notices.items() if each.isVisible()}
    assert set(problems) == {"PRE", "FOOTPRINTS"}
    assert "image from after" in problems["PRE"]
    assert not page.start.isEnabled()
    assert project.readEntry("aftermath", "PRE")[0] == post.currentLayer().id()


def test_the_map_extent_is_assessed_alone_and_keeps_its_verdicts_in_a_new_run(user, project):
    dock, extent = user.dock, QgsRectangle(WEST, NORTH - 100, WEST + 100, NORTH)
    user.canvas.setExtent(extent)
    user.canvas.setLayers(project.mapLayersByName("flight A"))
    user.choose_text(dock.assess.form.area.box, EXTENT)
    user.press(dock.assess.start)
    (houses,), first = project.mapLayersByName("<b>houses"), dock.workspace.layer
    middles = [each.geometry().centroid().asPoint() for each in houses.getFeatures()]
    assert 0 < first.featureCount() == sum(map(user.canvas.extent().contains, middles)) < 40
    assert "Destroyed" in dock.assess.outcome.counts.text()
    assert "Nobody has checked them" in dock.assess.outcome.caution.text()

    user.click(dock.assess.outcome.onward)
    (building,) = user.grade(1, lambda _: "2")
    dock.turn_to(dock.assess)
    user.press(dock.assess.start)
    assert dock.workspace.layer is not first
    assert dock.workspace.layer.featureCount() == first.featureCount()  # though the map has moved
    assert dock.workspace.layer.getFeature(building)["dmg_review"] == 2


def test_two_halves_of_an_image_are_assessed_and_reviewed_as_one(user, project, town, tmp_path):
    for name, left in (("half 1", 0), ("half 2", 420)):
        path = str(tmp_path / f"{name}.tif")
        gdal.Translate(path, str(town.post), srcWin=[left, 0, 420, 560])
        project.addMapLayer(QgsRasterLayer(path, name))

    def choose_the_halves():
        dialog = QApplication.activeModalWidget()
        names = dialog.findChild(QListWidget)
        for item in map(names.item, range(names.count())):
            if item.isSelected() != item.text().startswith("half"):
                user.click(names.viewport(), names.visualItemRect(item).center())
        dialog.accept()

    page = user.dock.assess
    QTimer.singleShot(0, choose_the_halves)
    user.press(page.images["POST"].more)
    assert [each.name() for each in page.images["POST"].image.layers] == ["half 1", "half 2"]
    user.press(page.start)
    graded = user.dock.workspace.layer.getFeatures('"damage" IS NOT NULL')
    assert {n.geometry().boundingBox().xMinimum() > WEST + 210 for n in graded} == {False, True}
    user.click(page.outcome.onward)
    user.until(lambda: user.dock.review.station.view.pair)
    assert user.dock.review.station.view.pair.right


def test_a_tile_service_is_fetched_once_she_agrees_and_kept_for_reviewing(
    user, project, tiles, tmp_path, monkeypatch
):
    dock, answers = user.dock, [QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No]
    monkeypatch.setattr(downloads, "MANY_TILES", 3)
    monkeypatch.setattr(QMessageBox, "question", lambda *_: answers.pop())
    command = [sys.executable, "-um", "http.server", "0", "-b", "127.0.0.1", "-d", tiles]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = re.search(r"port (\d+)", server.stdout.readline())[1]
            source = f"type=xyz&zmax=19&url=http://127.0.0.1:{port}/{{z}}/{{x}}/{{y}}.png"
            project.addMapLayer(QgsRasterLayer(source, "web", "wms"))
            QTest.keyClick(dock.assess.images["POST"].first, Qt.Key.Key_End)
            user.press(dock.assess.start)
            assert not list(tmp_path.glob("*.tif"))
            user.press(dock.assess.start)
        finally:
            server.kill()
    assert not answers
    user.click(dock.assess.outcome.onward)
    user.until(lambda: dock.review.station.view.pair)
    assert dock.review.station.view.pair.left
    assert dock.review.station.view.pair.right
    assert {"ok", "no-data"} <= {each["dmg_status"] for each in dock.workspace.layer.getFeatures()}


def test_verdicts_on_another_image_are_shown_and_count_once_she_carries_them_over(
    user, review, project, tmp_path
):
    dock, ids = user.dock, user.grade(3, lambda _: "3")
    later = draw_town(tmp_path / "later", seed=1).post
    project.addMapLayer(QgsRasterLayer(str(later), "later"))
    dock.turn_to(dock.assess)
    QTest.keyClick(dock.assess.images["POST"].first, Qt.Key.Key_End)
    user.wait()
    assert dock.assess.start.text() == "Grade all again"
    user.press(dock.assess.start)
    layer, outcome = dock.workspace.layer, dock.assess.outcome
    assert "Less damage" in outcome.changes.text()
    user.click(outcome.only_changes, QPoint(5, 8))
    assert project.layerTreeRoot().checkedLayers()[0].name() == "What changed"
    assert layer not in project.layerTreeRoot().checkedLayers()
    user.press(outcome.onward)
    assert layer in project.layerTreeRoot().checkedLayers()
    assert "3 verdicts came from" in review.carry_over.question.text()
    assert not dock.deliver.start.isEnabled()
    assert not list(layer.getFeatures('"dmg_review" IS NOT NULL'))
    review.session.pick(ids[0])
    assert "on another image, which does not count: destroyed" in review.station.caption.text()

    user.press(review.carry_over.no)
    assert dock.deliver.start.isEnabled()
    user.press(review.carry_over.change)
    user.press(review.carry_over.yes)
    assert [layer.getFeature(each)["dmg_review"] for each in ids] == [3, 3, 3]


def test_a_later_image_fills_the_gaps_and_each_building_is_reviewed_on_its_own_image(
    user, project, town, tmp_path
):
    def add_half(name, left, day):
        path, tags = str(tmp_path / f"{name}.tif"), [f"ACQUISITIONDATETIME={day}"]
        gdal.Translate(path, str(town.post), srcWin=[left, 0, 420, 560], metadataOptions=tags)
        return project.addMapLayer(QgsRasterLayer(path, name))

    page, workspace = user.dock.assess, user.dock.workspace
    project.removeMapLayer(project.mapLayersByName("flight B")[0])
    add_half("west", 0, "2024-05-11")
    user.wait()
    user.press(page.start)
    first = {each.id(): each["damage"] for each in workspace.layer.getFeatures("damage >= 0")}
    assert not page.use_later.isVisible()

    add_half("east", 420, "2024-05-14")
    user.wait()
    user.press(page.use_later)
    assert page.fill.text() == f"Fill {workspace.layer.featureCount() - len(first)} gaps"
    user.press(page.fill)
    filled = {each.id(): each["damage"] for each in workspace.layer.getFeatures("damage >= 0")}
    assert first.items() < filled.items()
    (changes,) = project.mapLayersByName("What changed")
    assert [n["change"] for n in changes.getFeatures()] == ["Newly graded"] * (
        len(filled) - len(first)
    )

    user.press(page.outcome.onward)
    station = user.dock.review.station
    for building in (min(first), min(filled.keys() - first.keys())):
        station.session.pick(building)
        user.until(lambda shown=building: station.shown_id == shown and station.view.pair)
        assert station.view.pair.right


def test_buildings_without_an_outline_are_reported_and_added(user, project):
    page, workspace = user.dock.assess, user.dock.workspace
    (houses,) = project.mapLayersByName("<b>houses")
    houses.setSubsetString("fid % 2 = 0")
    user.press(page.start)
    assert re.match(r"About [3-6]\d% of the buildings", page.outcome.missing.text())
    assert "ADD_DETECTED" not in page.run.notice.text()
    user.press(page.outcome.add_missing)
    assert workspace.layer.featureCount() > 1.5 * houses.featureCount()
    assert page.buildings.adds_detected.isChecked()
    assert not page.outcome.add_missing.isVisible()


def test_buildings_are_detected_in_the_area_and_again_for_a_larger_one(user, project):
    page = user.dock.assess
    project.removeMapLayer(project.mapLayersByName("<b>houses")[0])
    user.canvas.setLayers(project.mapLayersByName("flight A"))
    user.canvas.setExtent(QgsRectangle(WEST, NORTH - 100, WEST + 100, NORTH))
    user.choose_text(page.form.area.box, EXTENT)
    user.wait()
    assert page.start.isEnabled()
    user.press(page.buildings.detect)
    assert 5 < page.buildings.layer().featureCount() < 40
    user.canvas.zoomByFactor(2)
    user.choose_text(page.form.area.box, EXTENT)
    user.wait()
    assert "another area" in page.form.notices["FOOTPRINTS"].text()
    assert not page.start.isEnabled()


def test_she_can_insist_on_an_image_that_was_refused(user, project, town, tmp_path):
    noise = gdal.Translate(str(tmp_path / "noise.tif"), str(town.pre))
    noise.WriteRaster(
        0,
        0,
        noise.RasterXSize,
        noise.RasterYSize,
        Random(0).randbytes(3 * noise.RasterXSize * noise.RasterYSize),
    )
    del noise  # this closes the file
    layer = project.addMapLayer(QgsRasterLayer(str(tmp_path / "noise.tif"), "noise"))
    page, workspace = user.dock.assess, user.dock.workspace
    workspace.remember("PRE", layer.id())
    user.press(page.start)
    assert page.run.notice.text().strip().endswith("natural colour or grey.")
    assert not workspace.layer
    user.press(page.run.insist)
    assert {"no-photograph"} <= {each["dmg_doubt"] for each in workspace.layer.getFeatures()}
    assert not page.run.insist.isVisible()
