"""The pictures, the contact sheet and the verdict buttons: what a reviewer looks at all night."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qgis.PyQt.QtCore import QEvent, QObject, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QMessageBox

from ...spec.errors import UserError
from ...spec.reviews import CHECK
from ..viewer.keys import ENTER, ESCAPE, KeyRouter
from ..viewer.viewer import Viewer
from ..widgets import Notice, text_label
from . import captions
from .line import Turn
from .session import Session
from .sheet_view import SheetView, sheet_size
from .verdict_pad import NOTE, SKIP, UNDO, VERDICT_KEYS, VERDICT_TITLES, VerdictPad
from .views import Prefetcher

_MAX_UNASKED_SELECTION = 200


class Station(Viewer):
    """It shows what the session has in line, and passes keys and clicks on to it."""

    moved = pyqtSignal()  # another building is on show

    def __init__(self) -> None:
        super().__init__("Aftermath: review")
        self.session: Session | None = None
        self.pictures: Prefetcher | None = None
        self.shown_id: int | None = None
        self.commands: dict[str, Callable[[], object]] = {
            **{key: partial(self._run, key) for key in (*VERDICT_KEYS, SKIP, UNDO, ENTER)},
            ESCAPE: self._let_go,
        }
        self.sheet, self.pad = SheetView(self.view.viewport), VerdictPad(self.commands)
        self.caption, self.notice = text_label(), Notice()
        self.column.addWidget(self.sheet, stretch=1)
        for widget in (self.caption, self.pad, self.notice):
            self.column.addWidget(widget)
        # The pictures must not jump when the words under them change.
        self.caption.setMinimumHeight(2 * self.caption.fontMetrics().lineSpacing())
        self.caption.setAlignment(Qt.AlignmentFlag.AlignTop)

        self.commands |= {**self.tools.pressed, NOTE: self._type_note}
        self.installEventFilter(KeyRouter(self, self.commands, self.tools.released))
        self.pad.note.installEventFilter(self)
        self.sheet.clicked.connect(self._toggle)
        self.tools.changed.connect(self.sheet.update)
        self.tools.wide.toggled.connect(self.refresh)
        self.tools.enlarge.toggled.connect(self.pad.arrange)
        self.refresh()

    def attach(self, session: Session | None) -> None:
        """Shows this session from now on."""
        if self.pictures:
            self.pictures.close()
        self.session, self.pictures = session, None
        self.notice.show_text("")
        if session:
            self.pictures = Prefetcher(session, session.view_arguments)
            self.pictures.arrived.connect(self.refresh)
            self.pictures.failed.connect(self.warn)
            session.changed.connect(self.refresh)
            session.warned.connect(self.warn)
            session.layer.selectionChanged.connect(session.changed)
        else:
            self.tools.enlarge.setChecked(False)
        self.refresh()

    def use_sheets(self, is_wanted: bool) -> None:
        """Turns to contact sheets, which need the large window, or back."""
        if self.session and is_wanted != bool(self.session.line.sheet_size):
            if is_wanted:
                self.tools.enlarge.setChecked(True)
                self.column.activate()
            self.session.use_sheets(sheet_size(self.view.size(), self._dates()) if is_wanted else 0)

    def warn(self, text: str) -> None:
        """Shows a problem until the next key."""
        if text:
            self.notice.show_text(text)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Enter and Esc end a note. They must not go on to confirm a sheet."""
        keys = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)
        if event.type() == QEvent.Type.KeyPress and event.key() in keys:
            self.setFocus()
            return True
        return False

    def refresh(self) -> None:
        """Shows the session as it is now."""
        session, pictures = self.session, self.pictures
        selected = session.layer.selectedFeatureCount() if session else 0
        turn = session.line.turn if session and not selected else None
        sheet = session.line.sheet if session and not (selected or turn) else None
        if session and pictures:
            pictures.is_wide = self.tools.wide.isChecked()
            pictures.follow(session.line)
            self.sheet.show_sheet(sheet, pictures.thumbnail, self._dates())
        pair = pictures.picture(turn.feature_id) if pictures and turn else None
        self.view.show_pair(pair, self._message(selected, bool(turn)))
        had_focus = self.hasFocus()
        self.setFocusProxy(self.sheet if sheet else self.view)
        self.focusProxy().show()
        if had_focus:
            self.setFocus()
        (self.view if sheet else self.sheet).hide()
        self.caption.setText(captions.sheet_caption(sheet) if sheet else self._caption(turn))

        is_open = bool(sheet and None in sheet.exceptions.values())
        for key in VERDICT_KEYS:
            self.pad.buttons[key].setEnabled(bool(selected or pair or is_open))
        # Skipping the hard ones would bias the totals.
        self.pad.buttons[SKIP].setEnabled(bool(sheet or (turn and turn.queue != CHECK)))
        self.pad.buttons[UNDO].setEnabled(bool(session and session.can_undo))
        confirm = self.pad.buttons[ENTER]
        confirm.setVisible(bool(sheet))
        confirm.setEnabled(
            bool(sheet and all(pictures.thumbnail(n.feature_id) for n in sheet.turns))
        )
        confirm.setText(captions.confirm_text(sheet) if sheet else "")
        if (shown_id := turn.feature_id if turn else None) != self.shown_id:
            self.shown_id = shown_id
            self.view.viewport.recentre()
            self.moved.emit()

    def _dates(self) -> int:
        return 2 if self.session and self.session.arguments.get("PRE") else 1

    def _message(self, selected: int, has_turn: bool) -> str:
        if not self.session:
            return "Run Assess first. Then grade some of its buildings here."
        if selected:
            return captions.selection_caption(selected)
        if has_turn:
            return "Fetching the pictures…"
        if not self.session.is_listed:
            return "Choosing buildings…"
        return "No building is left in this queue. Choose the next step in the panel."

    def _caption(self, turn: Turn | None) -> str:
        session = self.session
        if not (session and turn):
            return ""
        if session.is_blind:
            return "Grade every building as it comes. If you are not able to, press U."
        key, ledger = turn.feature_id, session.ledger
        feature = session.layer.getFeature(key)
        if not feature.isValid():
            return "This building is no longer in the layer."
        opinions = ledger.counted.get(key, ()), ledger.of_other_images.get(key, ())
        return captions.building_caption(session.regrader.row(feature), *opinions)

    def _run(self, key: str) -> None:
        session, note = self.session, self.pad.note.text().strip()
        if not (session and self.pad.buttons[key].isEnabled() and self._is_meant(key)):
            return
        self.notice.show_text("")
        is_recorded = key != UNDO and (key in (ENTER, SKIP) or not self.sheet.sheet)
        try:
            if key == ENTER and self.sheet.sheet:
                session.confirm(self.sheet.sheet, note)
            elif key in VERDICT_KEYS:
                session.give(VERDICT_KEYS[key], note)
            else:
                (session.skip if key == SKIP else session.undo)()
        except UserError as error:
            self.warn(str(error))
            return
        if is_recorded:
            self.pad.note.clear()
        if self.pad.note.hasFocus():
            self.setFocus()

    def _is_meant(self, key: str) -> bool:
        count = self.session.layer.selectedFeatureCount()
        if key not in VERDICT_KEYS or count <= _MAX_UNASKED_SELECTION:
            return True
        title = VERDICT_TITLES[VERDICT_KEYS[key]]
        question = f"Give the verdict '{title}' to all {count:,} selected buildings?"
        return bool(
            QMessageBox.question(self, "Aftermath", question) == QMessageBox.StandardButton.Yes
        )

    def _toggle(self, feature_id: int) -> None:
        self.sheet.sheet.toggle(feature_id)
        self.refresh()

    def _let_go(self) -> None:
        if self.session:
            self.session.layer.removeSelection()

    def _type_note(self) -> None:
        self.activateWindow()
        self.pad.note.setFocus()
