import pytest
from qgis.core import QgsPointXY, QgsRectangle
from qgis.gui import QgsMapToolPan
from qgis.PyQt.QtCore import QDate, Qt
from qgis.PyQt.QtTest import QTest

from aftermath.tools.town import NORTH, WEST
from aftermath.ui.area.choice import EXTENT, SELECTION


@pytest.fixture
def choice(user, project):
    user.canvas.setLayers(list(project.mapLayers().values()))
    return user.dock.assess.form.area


def places(user, *metres):
    return [user.on_map(QgsPointXY(WEST + east, NORTH - south)) for east, south in metres]


def shapes(user):
    return [each.geometry() for each in user.dock.workspace.area.getFeatures()]


def test_a_box_is_dragged_and_a_polygon_is_clicked(user, project, choice):
    user.canvas.setMapTool(pan := QgsMapToolPan(user.canvas))
    user.press(choice.draw)
    user.drag(user.canvas.viewport(), places(user, (20, 20), (100, 100), (220, 120)))
    user.wait()
    assert shapes(user)[0].area() == pytest.approx(200 * 100, 0.02)
    assert choice.note.text() == "0.02 km²"
    assert user.canvas.mapTool() is pan

    user.press(choice.draw)
    for place in places(user, (20, 20), (220, 20), (400, 250)):
        user.click(user.canvas.viewport(), place)
    user.type(Qt.Key.Key_Backspace)
    user.click(user.canvas.viewport(), *places(user, (20, 220)))
    QTest.mouseClick(user.canvas.viewport(), Qt.MouseButton.RightButton)
    user.wait()
    assert shapes(user)[0].area() == pytest.approx(200 * 200 / 2, 0.02)
    assert len(project.mapLayersByName("Area")) == 1
    assert user.dock.quick_look.form.area.box.currentLayer() is user.dock.workspace.area


@pytest.mark.parametrize("key", [Qt.Key.Key_Escape, Qt.Key.Key_Return])
def test_two_corners_make_no_area(user, choice, key):
    user.press(choice.draw)
    for place in places(user, (20, 20), (220, 20)):
        user.click(user.canvas.viewport(), place)
    user.type(key)
    user.wait()
    assert not user.dock.workspace.area
    assert not choice.draw.isChecked()
    assert choice.notice.isVisible() == (key == Qt.Key.Key_Return)


def test_too_large_an_area_is_refused_before_anything_starts(user, choice):
    page = user.dock.assess
    user.canvas.setExtent(QgsRectangle(WEST - 2e5, NORTH - 4e5, WEST + 2e5, NORTH))
    user.choose_text(choice.box, EXTENT)
    QTest.keyClicks(page.form.date, "9 May 2024")
    user.click(page.form.find)
    assert "at most 100,000 km²" in page.form.notices["AREA"].text()
    assert user.is_idle()


def test_a_new_project_has_no_area_and_no_date(user, project, choice):
    user.choose_text(choice.box, EXTENT)
    user.dock.assess.form.date.calendar.clicked.emit(QDate(2024, 5, 9))
    assert user.dock.quick_look.form.date.text() == "2024-05-09"
    user.canvas.setLayers([])
    project.clear()
    user.wait()
    form = user.dock.assess.form
    assert (form.area.box.currentText(), form.date.text()) == ("No limit", "")
    assert form.street_map.isVisible()


def test_the_extent_and_a_selection_are_kept_when_the_map_changes(user, project, choice):
    extent = user.canvas.extent()
    user.choose_text(choice.box, EXTENT)
    user.canvas.setExtent(QgsRectangle(0, 0, 1, 1))
    assert shapes(user)[0].boundingBox().toString(0) == extent.toString(0)

    area = user.dock.workspace.area
    user.wait()
    QTest.keyClick(choice.box, Qt.Key.Key_Down)
    choice.box.hidePopup()
    assert user.dock.workspace.area is area

    user.choose_text(choice.box, SELECTION)
    assert "No polygon is selected" in choice.notice.text()
    (houses,) = project.mapLayersByName("<b>houses")
    houses.selectByIds([1, 2])
    user.choose_text(choice.box, SELECTION)
    houses.removeSelection()
    assert [n.area() for n in shapes(user)] == [houses.getGeometry(n).area() for n in (1, 2)]
    assert user.dock.assess.buildings.layer() is houses
