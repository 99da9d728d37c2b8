import os
import shutil
import time
from pathlib import Path

import pytest
from qgis.core import QgsRasterLayer, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEvent, QPointF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMainWindow

from aftermath.tools.town import NORTH, WEST
from aftermath.ui.dock import Dock
from aftermath.ui.tasks import Runner
from aftermath.ui.workspace import Origin

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class User:
    """Works the panel by key and mouse events, and waits for it as a person would."""

    def __init__(self, dock=None, canvas=None):
        self.dock, self.canvas = dock, canvas

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            QTest.qWait(5)

    def is_idle(self):
        runners = self.dock.findChildren(Runner)
        return not (self.dock.workspace.is_regrading or any(each.is_busy for each in runners))

    def wait(self):
        """Until all background work has ended, and the figures show it."""
        QTest.qWait(1)
        self.until(self.is_idle)
        QTest.qWait(130)

    def click(self, widget, at=None, modifiers=PLAIN):
        assert widget.isEnabled()
        assert widget.isVisible()
        QTest.mouseClick(widget, LEFT, modifiers, widget.rect().center() if at is None else at)

    def press(self, button):
        self.click(button)
        self.wait()

    def type(self, keys):
        for key in [keys] if not isinstance(keys, str) else keys:
            QTest.keyClick(QApplication.focusWidget(), key)

    def choose(self, box, data):
        """Opens the list, and clicks the entry."""
        self.choose_text(box, box.itemText(box.findData(data)))

    def choose_text(self, box, text):
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(box.findText(text), 0))
        QTest.keyClick(box.view(), Qt.Key.Key_Return)
        box.activateWindow()  # a window manager would
        QTest.qWait(1)

    def drag(self, widget, points, modifiers=PLAIN):
        QTest.mousePress(widget, LEFT, modifiers, points[0])
        for point in points[1:]:
            place = QPointF(point), QPointF(widget.mapToGlobal(point))
            move = QMouseEvent(
                QEvent.Type.MouseMove, *place, Qt.MouseButton.NoButton, LEFT, modifiers
            )
            QApplication.sendEvent(widget, move)
        QTest.mouseRelease(widget, LEFT, modifiers, points[-1])

    def on_map(self, point):
        return self.canvas.getCoordinateTransform().transform(point).toQPointF().toPoint()

    def start(self, queue):
        self.choose(self.dock.review.queues.choice, queue)
        self.until(lambda: self.dock.review.session.is_listed)

    def grade(self, count, key_of=str):
        """By what was drawn. Returns the buildings' ids."""
        station, ids = self.dock.review.station, []
        for _ in range(count):
            self.until(lambda: station.view.pair)
            ids.append(station.shown_id)
            self.type(key_of(station.session.layer.getFeature(ids[-1])["drawn"]))
        return ids


@pytest.fixture
def hand():
    """A user without a panel."""
    return User()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """These tests share the cache, so that the town goes through the network once."""
    monkeypatch.setenv("AFTERMATH_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def opened_town(town, tmp_path_factory):
    """QGIS writes statistics beside the images that it opens."""
    return Path(shutil.copytree(town.post.parent, tmp_path_factory.mktemp("ui") / "town"))


@pytest.fixture(scope="session")
def assessed(processing, opened_town, tmp_path_factory):
    files = {"POST": "post.tif", "PRE": "pre.tif", "FOOTPRINTS": "buildings.gpkg"}
    paths = {name: str(opened_town / each) for name, each in files.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AFTERMATH_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
        processing.run("aftermath:assess", paths | {"OUTPUT": str(opened_town / "damage.gpkg")})
    return opened_town / "damage.gpkg", Origin({n: paths[n] for n in ("POST", "PRE")}, "satellite")


@pytest.fixture
def project(opened_town, tmp_path, qgis_new_project):
    qgis_new_project.addMapLayers(
        [
            QgsRasterLayer(str(opened_town / "post.tif"), "flight B"),
            QgsRasterLayer(str(opened_town / "pre.tif"), "flight A"),
            QgsVectorLayer(str(opened_town / "buildings.gpkg"), "<b>houses"),
        ]
    )
    qgis_new_project.setFileName(str(tmp_path / "work.qgz"))
    return qgis_new_project


@pytest.fixture
def user(project, processing):  # noqa: ARG001
    """She has the town's layers, and the panel beside a map."""
    window, canvas = QMainWindow(), QgsMapCanvas()
    canvas.setDestinationCrs(project.mapLayersByName("flight A")[0].crs())
    window.setCentralWidget(canvas)
    dock = Dock(canvas, lambda: None)
    window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
    window.resize(1366, 640)
    window.show()
    window.activateWindow()
    QTest.qWaitForWindowActive(window)
    canvas.setExtent(QgsRectangle(WEST, NORTH - 280, WEST + 420, NORTH))
    she = User(dock, canvas)
    yield she
    os.environ["PYTEST_CURRENT_TEST"] = ""  # as in the test itself, so that its worker stays
    if not sip.isdeleted(dock):
        she.until(she.is_idle)  # a worker that is stopped takes seconds to start again
        dock.remove()
    sip.delete(window)


@pytest.fixture
def review(user, project, assessed, tmp_path):
    """The page Review, on a copy of the assessed town, with its first building on show."""
    path, origin = assessed
    layer = QgsVectorLayer(f"{shutil.copy(path, tmp_path)}|layername=damage", "damage")
    origin.attach(layer)
    user.canvas.setLayers([project.addMapLayer(layer)])
    user.dock.workspace.remember("reviews", str(tmp_path / "reviews.gpkg"))
    user.dock.workspace.work_on(layer)
    user.dock.turn_to(user.dock.review)
    station = user.dock.review.station
    user.until(lambda: station.view.pair or station.notice.text())
    assert not station.notice.text()
    return user.dock.review
