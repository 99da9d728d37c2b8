import subprocess
from pathlib import Path

import pytest
from qgis.core import QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from aftermath.algorithms.map import pages
from aftermath.ui import tasks
from aftermath.ui.workspace import ZONE_TOTALS


@pytest.fixture
def page(user, project, assessed, monkeypatch):
    monkeypatch.setattr(pages, "MAX_DPI", 50)
    path, origin = assessed
    layer = QgsVectorLayer(f"{path}|layername=damage", "damage")
    origin.attach(layer)
    user.dock.workspace.work_on(project.addMapLayer(layer))
    user.dock.turn_to(user.dock.deliver)
    user.wait()
    return user.dock.deliver


def test_one_button_writes_a_whole_folder_or_nothing(user, page, project, tmp_path):
    fields, told = page.form.fields, []
    page.run.runner.told.connect(told.append)
    QTest.keyClicks(fields["TITLE"], "Storm: a/b")
    QTest.keyClicks(fields["POST_DATE"], "yesterday")
    assert not page.start.isEnabled()
    fields["POST_DATE"].selectAll()
    QTest.keyClicks(fields["POST_DATE"], "12 May 2024")
    page.form.more.setCollapsed(False)
    QTest.keyClick(fields["CLASSES"], Qt.Key.Key_Space)

    user.click(page.start)
    user.until(lambda: "Reading the buildings" in told)  # the report and the workbook are written
    user.click(page.run.cancel)
    user.until(lambda: not tasks._alive)  # noqa: SLF001
    assert not any(tmp_path.iterdir())

    earlier = project.addMapLayer(QgsVectorLayer("Polygon", "Damage by zone", "memory"))
    user.dock.workspace.remember(ZONE_TOTALS, earlier.id())
    user.press(page.start)
    (folder,) = tmp_path.iterdir()
    assert folder.name.endswith("-Storm-a-b")
    files = "buildings.gpkg buildings.kmz map.pdf report.html totals.xlsx zones.gpkg"
    assert sorted(each.name for each in folder.iterdir()) == files.split()
    sheet = subprocess.check_output(["pdftotext", page.map.path, "-"], text=True)
    for text in (sheet, Path(page.report.path).read_text()):
        assert "Storm: a/b" in text
        assert "2024-05-12" in text
        assert "blind random check" not in text
    assert "blind random check" in page.state.text()
    assert "Damaged" in page.counts.text()
    assert "Destroyed" not in sheet + page.counts.text()

    (zones,) = project.mapLayersByName("Damage by zone")
    assert Path(zones.source()).parent == folder
    order = project.layerTreeRoot().layerOrder()
    assert order.index(zones) == order.index(page.form.layer) + 1

    layouts = []
    user.dock.designer_wanted.connect(layouts.append)
    user.press(page.edit)
    assert "Storm: a/b" in layouts[0].itemById("title").currentText()


def test_a_newer_assessment_keeps_the_title_but_not_the_date_of_the_image(user, page, project):
    for name, text in (("TITLE", "Storm"), ("POST_DATE", "2024-05-12")):
        QTest.keyClicks(page.form.fields[name], text)
    newer = page.form.layer.clone()
    user.dock.workspace.work_on(project.addMapLayer(newer))
    user.wait()
    values = page.form.counting()
    assert (values["INPUT"], values["TITLE"], values["POST_DATE"]) == (newer.id(), "Storm", "")
    project.removeMapLayer(newer)
    user.wait()
    assert not page.start.isEnabled()
