"""A review in progress: the chosen queue, the verdicts given, and the way back. No widgets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsProcessingFeedback, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...algorithms.job import Values
from ...spec.errors import UserError
from ...spec.fields import IMAGE_ID, Status, described
from ...spec.grades import GRADES
from ...spec.image_keys import key_in
from ...spec.jobs.regrade import RegradeResults
from ...spec.jobs.reviews import CHECK_QUEUE, MATCH, OtherImage
from ...spec.reviews import CHECK, MAP, TEACH, Review, ReviewFile, review_context, reviewed_fields
from ..tasks import Runner
from ..workspace import Workspace
from .advice import Learning, Progress
from .ledger import CONFLICTS, Ledger
from .line import Line, Sheet, Turn
from .queues import EMPTY, SELECTION, SEVERE, UNASSESSED, ZONE, Lister, to_lon_lat
from .regrader import Regrader, Rows
from .team import Share


@dataclass(frozen=True)
class _Step:
    """What one key did."""

    left: Turn | Sheet | None  # None for a selection
    reviews: dict[int, Review]
    earlier: Rows


class Session(QObject):
    """The review of one layer. A method raises UserError if it cannot write the review file."""

    changed = pyqtSignal()
    warned = pyqtSignal(str)

    def __init__(
        self, parent: QObject, workspace: Workspace, layer: QgsVectorLayer, file: ReviewFile
    ) -> None:
        file.create()
        super().__init__(parent)
        self.layer, self.file, self._workspace = layer, file, workspace
        self.arguments, self._origin = workspace.arguments(), workspace.origin
        self.queue, self.share = TEACH, Share(*workspace.share)
        self.ledger, self.learning, self.line = Ledger(), Learning(), Line(self._is_done)
        self.other_images: list[OtherImage] = []
        self._members: dict[str, list[Turn]] = {}  # her share of each queue that was listed
        self._chosen: dict[str, list[Turn]] = {}  # by the engine
        self._selection: list[int] = []
        self._zone: QgsGeometry | None = None
        self._steps: list[_Step] = []
        self._is_listing_due = False
        self.regrader = Regrader(self, layer, lambda: self.arguments | {"DEVICE": workspace.device})
        self._matcher, self._sampler, self._lister = (Runner(self) for _ in range(3))
        for runner in self.findChildren(Runner):
            runner.ended.connect(self._warn)
        self.regrader.regraded.connect(self._learn)
        layer.committedAttributeValuesChanges.connect(self._take_edits)
        layer.subsetStringChanged.connect(self._restart)
        layer.committedFeaturesRemoved.connect(self._restart)
        self.reread()

    @property
    def is_listed(self) -> bool:
        """Whether the buildings of the chosen queue are known yet."""
        return self.queue in self._members

    @property
    def can_undo(self) -> bool:
        return bool(self._steps)

    @property
    def is_blind(self) -> bool:
        """Whether the model's grades must be hidden."""
        return CHECK in (self.queue, self.line.turn and self.line.turn.queue)

    @property
    def is_updating(self) -> bool:
        """Whether the damage layer is still behind the review file."""
        return self._matcher.is_busy or self.regrader.is_busy

    @property
    def open_question(self) -> OtherImage | None:
        """An image whose verdicts she has neither carried over nor declined."""
        return next((each for each in self.other_images if not each["decided"]), None)

    def progress(self) -> dict[str, Progress]:
        """Returns how far she is in each queue that is known."""
        found, counted = {}, self.ledger.counted
        for queue, turns in self._members.items():
            is_done = self.ledger.is_settled if queue == CONFLICTS else counted.__contains__
            done = sum(is_done(each.feature_id) for each in turns)
            found[queue] = Progress(done, len(turns) - done)
        tally = self.ledger.buildings_by_queue()
        for queue in (TEACH, CHECK):
            found[queue] = Progress(tally[queue], found[queue].left if queue in found else None)
        return found

    def view_arguments(self, feature_id: int) -> Values:
        """Returns the layer and the imagery that a building was graded from, for its pictures."""
        earlier = self._origin.earlier
        imagery = earlier and earlier.get(key_in(self.layer.getFeature(feature_id)[IMAGE_ID]))
        return {"INPUT": self.arguments["INPUT"], **imagery} if imagery else self.arguments

    def reread(self) -> None:
        """Reads the review file again, as after a merge."""
        self._steps.clear()
        self._match()

    def carry_over(self, other: OtherImage, is_carried: bool) -> None:
        """Stores whether the verdicts of another image count on this one."""
        self.file.carry_over(other["image"], other["to_image"], is_carried)
        other["decided"], other["carried"] = True, is_carried
        if not self.open_question:
            self._match()

    def reopen_questions(self) -> None:
        """Lets her decide again on the verdicts of other images."""
        for other in self.other_images:
            other["decided"] = False
        self.changed.emit()

    def start(self, queue: str, zone: QgsGeometry | None = None) -> None:
        """Starts a queue. `zone` is in the layer's CRS."""
        if queue == SELECTION:
            self._selection = self.layer.selectedFeatureIds()
        self.queue, self._zone = queue, zone
        self.layer.removeSelection()
        self._restart()

    def divide(self, share: Share) -> None:
        """Limits every queue to this share."""
        self.share, self._workspace.share = share, (share.number, share.team_size)
        self._restart()

    def use_sheets(self, size: int) -> None:
        """Shows so many buildings at a time, or with 0 one at a time."""
        self.line.use_sheets(size)
        self.changed.emit()

    def pick(self, feature_id: int) -> None:
        """Shows a building that was clicked on the map."""
        self.layer.removeSelection()
        self.line.cut_in(Turn(feature_id, MAP))
        self.changed.emit()

    def give(self, verdict: str, note: str = "") -> None:
        """Gives a verdict to the selected buildings, or else to what is on show."""
        if ids := self.layer.selectedFeatureIds():
            self._record(None, [(Turn(each, MAP), verdict) for each in ids], note)
            self.line.settle()
            self.layer.removeSelection()
        elif turn := self.line.turn:
            self._record(turn, [(turn, verdict)], note)
            self.line.leave(turn)
        elif self.line.sheet:
            self.line.sheet.assign(verdict)
        self.changed.emit()

    def confirm(self, sheet: Sheet, note: str = "") -> None:
        """Confirms the grade of the sheet's buildings that are no exceptions."""
        self._record(sheet, sheet.verdicts(), note)
        self.line.leave_sheet(sheet)
        self.changed.emit()

    def skip(self) -> None:
        """Leaves what is on show without a verdict."""
        if turn := self.line.turn:
            self._steps.append(_Step(turn, {}, {}))
            self.line.leave(turn, is_skipped=True)
        elif sheet := self.line.sheet:
            self._steps.append(_Step(sheet, {}, {}))
            self.line.leave_sheet(sheet, is_skipped=True)
        self.changed.emit()

    def undo(self) -> None:
        """Takes back the last verdict, sheet, selection or skip."""
        step = self._steps[-1]
        if step.reviews:
            self.file.remove(step.reviews.values())
            for feature_id, review in step.reviews.items():
                self.ledger.remove(feature_id, review)
            self.regrader.write(step.earlier)
        self._steps.pop()
        self.layer.removeSelection()
        if step.left:
            self.line.put_back(step.left)
        self.changed.emit()

    def close(self) -> None:
        """Stops all background work. The verdicts are already saved."""
        self.regrader.close()
        for runner in self.findChildren(Runner):
            runner.cancel()

    def _record(
        self, left: Turn | Sheet | None, verdicts: Sequence[tuple[Turn, str]], note: str = ""
    ) -> None:
        """The review file comes first: that is what must not be lost."""
        given = {turn.feature_id: (turn, verdict) for turn, verdict in verdicts}
        transform, reviewer = to_lon_lat(self.layer), self._workspace.reviewer
        reviews, rows, earlier = {}, {}, {}
        for feature in self.layer.getFeatures(QgsFeatureRequest().setFilterFids(list(given))):
            inside = feature.geometry().makeValid().pointOnSurface()
            if inside.isEmpty() or feature["dmg_status"] == Status.DUPLICATE.value:
                continue
            key, point = feature.id(), transform.transform(inside.asPoint())
            (turn, verdict), row = given[key], self.regrader.row(feature)
            reviews[key] = Review(
                point.x(),
                point.y(),
                verdict,
                turn.queue,
                reviewer,
                turn.sample,
                turn.unit,
                note=note,
                **review_context(row),
            )
            rows[key] = reviewed_fields(verdict, row)
            earlier[key] = {name: row[name] for name in rows[key]}
        self.file.add(reviews.values())
        for feature_id, review in reviews.items():
            self.ledger.add(feature_id, review)
        self._steps.append(_Step(left, reviews, earlier))
        self.regrader.write(rows)

    def _take_edits(self, _: str, edits: Mapping[int, Mapping[int, Any]]) -> None:
        """An edit of `damage` that gets past the style's lock becomes a verdict."""
        place, words = self.layer.fields().indexOf("damage"), dict(enumerate(GRADES))
        grades = {key: each[place] for key, each in edits.items() if place in each and key >= 0}
        if not grades:
            return
        verdicts = [
            (Turn(key, MAP), words.get(grade) if isinstance(grade, int) else Status.UNCLEAR.value)
            for key, grade in grades.items()
        ]
        try:
            self._record(None, [(turn, verdict) for turn, verdict in verdicts if verdict])
        except UserError as error:
            self.warned.emit(str(error))
        if not all(verdict for _, verdict in verdicts):
            self.warned.emit("A grade is 0, 1, 2 or 3. Other numbers were put back.")
        self.line.settle()
        self.changed.emit()

    def _is_done(self, turn: Turn) -> bool:
        if turn.queue == CONFLICTS:
            return self.ledger.is_settled(turn.feature_id)
        return turn.feature_id in self.ledger.counted

    def _warn(self, text: str) -> None:
        if text:
            self.warned.emit(text)
            self.changed.emit()

    def _restart(self, *_: object) -> None:
        self._members.pop(self.queue, None)
        self.line.clear()
        self._lister.cancel()
        if self.queue == CHECK:
            self._chosen.pop(CHECK, None)
            self._sampler.job(CHECK_QUEUE, self.arguments, self._take_sample)
        elif self.queue == TEACH and TEACH not in self._chosen and not self._matcher.is_busy:
            self.regrader.request()
        self._list()
        self.changed.emit()

    def _match(self) -> None:
        if self.file.reviews():
            self._matcher.job(MATCH, self.arguments, self._take_matches)
            self.changed.emit()
        else:
            self._take_matches({"matches": [], "other_images": []})

    def _take_matches(self, results: Values) -> None:
        reviews, ledger = self.file.reviews(), Ledger()
        places = {each.uid: number for number, each in enumerate(reviews)}
        # Verdicts that were given while the engine matched the others are in the old ledger.
        recent = {(n.uid, key): True for step in self._steps for key, n in step.reviews.items()}
        matches = {(uid, key): counts for uid, key, counts in results["matches"]} | recent
        for uid, key in sorted((n for n in matches if n[0] in places), key=lambda n: places[n[0]]):
            kept = ledger.counted if matches[uid, key] else ledger.of_other_images
            kept.setdefault(key, []).append(reviews[places[uid]])
        self.ledger, self.other_images = ledger, results["other_images"]
        self.line.settle()
        self.regrader.request()
        self._list()
        self.changed.emit()

    def _take_sample(self, results: Values) -> None:
        self._chosen[CHECK] = [
            Turn(key, CHECK, sample=sample, unit=unit)
            for key, sample, unit in zip(results["ids"], results["samples"], results["units"])
        ]
        self._list()

    def _learn(self, results: RegradeResults) -> None:
        self.learning = Learning(results.changed, results.paying, results.accuracy)
        self._chosen[TEACH] = [Turn(each, TEACH) for each in results.queue]
        metadata = self.layer.metadata()
        metadata.setAbstract(described(results.provenance))
        self.layer.setMetadata(metadata)
        self._list()
        self.changed.emit()

    def _list(self) -> None:
        """Lists the chosen queue, and those whose progress is always shown."""
        self._is_listing_due = self._lister.is_busy
        if self._lister.is_busy or self._matcher.is_busy:
            return
        lister, queue = Lister(self.layer, self.share), self.queue
        disputed = [Turn(each, CONFLICTS) for each in self.ledger.disputed()]
        lists = {each: partial(lister.of, each) for each in (SEVERE, UNASSESSED, EMPTY)}
        # Conflicts are not shared out: only whoever merged the files has them.
        lists[CONFLICTS] = partial(Lister(self.layer, Share()).among, disputed)
        for name, turns in self._chosen.items():
            lists[name] = partial(lister.among, turns)
        if queue == SELECTION or (queue == ZONE and self._zone is None):
            lists[queue] = partial(lister.of, queue, self._selection if queue == SELECTION else [])
        elif queue not in (TEACH, CHECK, CONFLICTS):
            lists[queue] = partial(lister.of, queue, area=self._zone)

        def work(_: QgsProcessingFeedback) -> Values:
            return {name: listed() for name, listed in lists.items()}

        self._lister.work(work, self._take_lists)

    def _take_lists(self, lists: Values) -> None:
        self._members = dict(lists)
        if self.queue in lists:
            self.line.fill(lists[self.queue])
        if self._is_listing_due:
            self._list()
        self.changed.emit()
