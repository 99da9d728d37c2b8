import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from qgis.core import QgsFeature, QgsGeometry, QgsRectangle, QgsVectorLayer, edit
from qgis.gui import QgsMapToolEdit
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtGui import QKeySequence
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog, QShortcut

from aftermath.spec.reviews import ReviewFile
from aftermath.tools.town import CRS, NORTH, WEST

SHIFT = Qt.KeyboardModifier.ShiftModifier


def column(layer, name, ids=None):
    features = layer.getFeatures() if ids is None else map(layer.getFeature, ids)
    return [each[name] if isinstance(each[name], (int, str)) else None for each in features]


def test_keys_grade_skip_and_undo_and_a_verdict_carries_a_note(user, review, tmp_path):
    stolen = QShortcut(QKeySequence("S"), user.dock.parent())  # as QGIS's snapping is
    stolen.activated.connect(pytest.fail)
    station, layer = review.station, review.session.layer
    assert user.canvas.extent().contains(layer.getGeometry(station.shown_id).boundingBox())
    user.type("ttarp on 3 sides")
    user.type(Qt.Key.Key_Return)
    ids = [user.grade(1, lambda _, key=key: key)[0] for key in "30sun"]
    user.type("z")
    assert station.shown_id == ids[4]
    user.wait()

    assert column(layer, "dmg_review", ids) == [3, 0, None, None, None]
    assert column(layer, "dmg_status", ids) == ["ok", "ok", "ok", "unclear", "ok"]
    given = [(each.verdict, each.note) for each in review.session.file.reviews()]
    assert given == [("destroyed", "tarp on 3 sides"), ("none", ""), ("unclear", "")]
    with closing(sqlite3.connect(shutil.copy(tmp_path / "damage.gpkg", tmp_path / "copy"))) as copy:
        assert copy.execute("SELECT count(dmg_review) FROM damage").fetchone() == (2,)


def test_the_map_follows_the_verdicts_and_a_switch_shows_it_without_them(user, review):
    layer = review.session.layer
    before = column(layer, "damage")
    assert "unchecked" in review.learning.text()
    ids = user.grade(12, lambda _: "1")
    user.wait()
    assert len(set(ids)) == 12
    assert None not in column(layer, "dmg_review", ids)
    rows = zip(before, column(layer, "damage"), column(layer, "dmg_review"))
    changed = sum(old != new and verdict is None for old, new, verdict in rows)
    assert changed > 0
    assert f"12 verdicts changed the grades of {changed} other" in review.learning.text()
    assert "12 of" in review.queues.choice.currentText()

    user.click(review.without_verdicts, QPoint(8, 8))
    assert column(layer, layer.renderer().classAttribute()) == before
    user.dock.turn_to(user.dock.deliver)
    assert layer.renderer().classAttribute() == "damage"


def test_a_contact_sheet_is_confirmed_with_one_key_and_undone_with_one(user, review):
    station, session = review.station, review.session
    user.start("all")
    user.click(review.queues.sheets, QPoint(8, 8))
    assert station.isWindow()
    user.until(station.pad.buttons["enter"].isEnabled)
    sheet, tiles = station.sheet.sheet, station.sheet.tiles()
    assert len(set(column(session.layer, "damage", tiles))) == 1
    minor, unsure, unmarked, *_ = tiles
    user.click(station.sheet, tiles[minor].center().toPoint())
    user.type("1")
    for key in (unsure, unmarked, unmarked):
        user.click(station.sheet, tiles[key].center().toPoint())
    user.type(Qt.Key.Key_Return)

    reviews = session.file.reviews()
    assert len(reviews) == len(tiles) - 1
    assert {each.queue for each in reviews} == {"sheet"}
    assert session.ledger.counted[minor][0].verdict == "minor"
    assert station.shown_id == unsure
    user.grade(1, lambda _: "u")
    assert station.sheet.isVisible()
    assert not set(station.sheet.tiles()) & set(tiles)
    user.type("zz")
    assert station.sheet.sheet is sheet
    assert not session.file.reviews()
    user.wait()
    assert set(column(session.layer, "dmg_review")) == {None}
    station.close()
    assert station.isVisible()
    assert not station.isWindow()


def test_on_the_map_a_click_picks_a_drag_pans_and_a_lasso_selects(user, review):
    layer, canvas = review.session.layer, user.canvas
    canvas.setExtent(QgsRectangle(WEST, NORTH - 280, WEST + 420, NORTH))
    canvas.setFocus()
    user.click(canvas.viewport(), user.on_map(layer.getGeometry(7).centroid().asPoint()))
    assert user.grade(1, lambda _: "2") == [7]
    assert canvas.hasFocus()

    block = QgsRectangle(WEST + 5, NORTH - 140, WEST + 118, NORTH - 70)
    corners = [user.on_map(each) for each in QgsGeometry.fromRect(block).asPolygon()[0]]
    user.drag(canvas.viewport(), corners, SHIFT)
    inside = [
        n.id() for n in layer.getFeatures() if block.contains(n.geometry().centroid().asPoint())
    ]
    assert sorted(layer.selectedFeatureIds()) == inside
    assert len(inside) > 4
    user.type("3")
    assert not layer.selectedFeatureIds()
    user.wait()
    assert column(layer, "dmg_review", [7, *inside]) == [2] + [3] * len(inside)
    user.type("z")
    assert len(review.session.file.reviews()) == 1

    middle = canvas.center()
    user.drag(canvas.viewport(), [QPoint(300, 300), QPoint(250, 300), QPoint(200, 300)])
    assert canvas.center().x() - middle.x() == pytest.approx(100 * canvas.mapUnitsPerPixel(), 0.02)
    canvas.setMapTool(editing := QgsMapToolEdit(canvas))
    user.until(lambda: review.station.view.pair)
    user.type("1")
    assert len(review.session.file.reviews()) == 1
    canvas.unsetMapTool(editing)


def test_an_edit_of_the_grade_becomes_a_verdict(user, review):
    layer = review.session.layer
    user.wait()
    before = column(layer, "damage", [6])
    with edit(layer):
        layer.changeAttributeValue(5, layer.fields().indexOf("damage"), 2)
        layer.changeAttributeValue(6, layer.fields().indexOf("damage"), 7)
    user.wait()
    assert [each.verdict for each in review.session.file.reviews()] == ["major"]
    assert column(layer, "dmg_review", [5, 6]) == [2, None]
    assert column(layer, "damage", [6]) == before
    assert "0, 1, 2 or 3" in review.station.notice.text()


def test_each_queue_holds_its_own_buildings(user, review, project):
    layer, line = review.session.layer, review.session.line

    def ids():
        return [each.feature_id for each in line.coming_turns(1000)]

    user.start("severe")
    grades = column(layer, "damage", ids())
    assert grades == sorted((n for n in column(layer, "damage") if n and n >= 2), reverse=True)
    layer.selectByIds([4, 9])
    user.start("selection")
    assert sorted(ids()) == [4, 9]
    user.grade(1)
    user.until(lambda: review.queues.choice.currentText().endswith("1 of 2"))

    zones, west = QgsVectorLayer(f"Polygon?crs={CRS}", "districts", "memory"), QgsFeature()
    west.setGeometry(QgsGeometry.fromRect(QgsRectangle(WEST, NORTH - 280, WEST + 118, NORTH)))
    zones.dataProvider().addFeature(west)
    project.addMapLayer(zones)
    user.start("zone")
    QTest.keyClick(review.queues.zones, Qt.Key.Key_End)
    user.until(ids)
    assert 10 < len(ids()) < 60
    assert all(layer.getGeometry(n).centroid().asPoint().x() < WEST + 118 for n in ids())


def test_an_empty_footprint_waits_in_its_queue_until_she_confirms_it(user, review):
    session, place = review.session, review.session.layer.fields().indexOf
    empty = dict.fromkeys(("damage", "dmg_model", "dmg_base"))
    empty |= {"dmg_status": "no-building", "dmg_doubt": "unconfirmed"}
    session.layer.dataProvider().changeAttributeValues({7: {place(n): empty[n] for n in empty}})
    user.start("empty")
    assert [each.feature_id for each in session.line.coming_turns(9)] == [7]
    user.grade(1, lambda _: "n")
    user.until(lambda: not column(session.layer, "dmg_doubt", [7])[0])
    assert column(session.layer, "dmg_status", [7]) == ["no-building"]


def test_a_team_splits_the_work_and_settles_its_conflicts(user, review, tmp_path, monkeypatch):
    session, team, shares = review.session, review.team, []
    user.start("all")
    everything = {each.feature_id for each in session.line.coming_turns(1000)}
    team.setCollapsed(False)
    user.click(team.name)
    user.type("3")  # it is text here, and no verdict
    team.team_size.setValue(3)
    for _ in range(3):
        user.until(lambda: session.is_listed)
        shares.append({each.feature_id for each in session.line.coming_turns(1000)})
        QTest.keyClick(team.number, Qt.Key.Key_Up)
    assert set.union(*shares) == everything
    assert len(everything) < sum(map(len, shares)) < 1.15 * len(everything)
    team.team_size.setValue(1)
    user.start("all")

    disputed, _ = user.grade(2, lambda _: "1")
    theirs = ReviewFile(tmp_path / "ben.gpkg")
    theirs.create()
    pairs = zip(session.file.reviews(), ("destroyed", "minor"))
    theirs.add([replace(n, reviewer="Ben", verdict=said, uid=f"z{said}") for n, said in pairs])
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(theirs.path)], ""))
    team.team_size.setValue(50)
    user.press(team.merge)
    assert "Ben" in team.people.text()
    assert "agreed on 1 (50%)" in team.agreement.text()
    assert "Conflicts" in review.queues.onward.text()
    user.press(review.queues.onward)
    assert "Ben said: destroyed" in review.station.caption.text()
    assert user.grade(1, lambda _: "2") == [disputed]
    user.wait()
    assert review.queues.choice.currentText() == "Conflicts: 1 of 1"
    assert column(session.layer, "damage", [disputed]) == [2]
