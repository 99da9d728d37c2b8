import gc

import pytest
from qgis.gui import QgsMapCanvas, QgsMessageBar
from qgis.PyQt.QtWidgets import QDockWidget, QMainWindow, QMenu, QPushButton

from aftermath.bridge.python import VARIABLE
from aftermath.spec.jobs import ALGORITHMS
from aftermath.ui.engine_dialog import EngineDialog
from aftermath.ui.menu import Menu

pytestmark = pytest.mark.usefixtures("private_engine")


class Desktop:
    """The part of QGIS's interface that the menu uses, with real widgets."""

    def __init__(self):
        self.window, self.bar, self.menu = QMainWindow(), QgsMessageBar(), QMenu()
        self.mainWindow, self.messageBar = lambda: self.window, lambda: self.bar
        self.addPluginToMenu = lambda _, action: self.menu.addAction(action)
        self.removePluginMenu = lambda _, action: self.menu.removeAction(action)
        self.canvas = QgsMapCanvas(self.window)
        self.mapCanvas = lambda: self.canvas
        self.setActiveLayer = self.canvas.setCurrentLayer
        self.openLayoutDesigner = [].append
        self.addDockWidget = self.window.addDockWidget
        self.removeDockWidget = self.window.removeDockWidget
        self.addToolBarIcon, self.removeToolBarIcon = self.bar.addAction, self.bar.removeAction


def test_the_menu_has_every_job_until_it_is_removed():
    desktop = Desktop()
    menu = Menu(desktop)
    assert len(desktop.menu.actions()) == len(ALGORITHMS) + 2
    assert not desktop.bar.items()
    menu.remove()
    assert not desktop.menu.actions()


def test_the_first_entry_opens_one_panel_until_the_plugin_is_removed():
    desktop = Desktop()
    desktop.window.show()
    menu = Menu(desktop)
    entry = desktop.menu.actions()[0]
    entry.trigger()
    desktop.window.findChild(QDockWidget).close()
    entry.trigger()
    (dock,) = desktop.window.findChildren(QDockWidget)
    assert dock.assess.isVisible()
    menu.remove()
    assert not desktop.window.findChildren(QDockWidget)


def test_without_an_engine_one_button_leads_to_the_installer(monkeypatch):
    monkeypatch.setenv(VARIABLE, "/nowhere/python")
    desktop = Desktop()
    menu = Menu(desktop)
    gc.collect()
    desktop.bar.currentItem().findChild(QPushButton).click()
    assert desktop.window.findChild(EngineDialog).isVisible()
    assert not desktop.bar.items()
    menu.remove()
