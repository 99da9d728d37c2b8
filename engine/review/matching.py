"""Finds the building of each review by its position, and decides whether the verdict counts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...spec.errors import UserError
from ...spec.grades import GRADES
from ...spec.image_keys import date_in_key, key_in
from ...spec.jobs.reviews import OtherImage
from ...spec.reviews import Review, ReviewFile
from ..geometry.footprints import Footprints
from ..runtime.progress import Progress
from .acquisitions import compare_images

ImageIds = Sequence[str | None] | Mapping[int, str | None]  # dmg_img_id, by the footprint's index


@dataclass(frozen=True)
class MatchedReviews:
    """The reviews of each footprint, by its index, with the newest last.

    After `read`, call `on_images` to set aside the verdicts that were given on another image.
    """

    reviews: dict[int, list[Review]]
    carried: dict[tuple[str, str], bool] = field(default_factory=dict)  # the reviewer's answers
    set_aside: dict[int, list[Review]] = field(default_factory=dict)
    other_images: list[OtherImage] = field(default_factory=list)

    @staticmethod
    def read(path: str | None, footprints: Footprints, progress: Progress) -> MatchedReviews:
        """Reads a review file, if there is one, and gives each review to the footprints on it."""
        if not path:
            return MatchedReviews({})
        file, found = ReviewFile(Path(path)), defaultdict(list)
        if reviews := file.reviews():
            pairs = footprints.holding(np.array([(each.lon, each.lat) for each in reviews]))
            for review, building in sorted(pairs.T.tolist()):
                found[building].append(reviews[review])
            if strays := len(reviews) - len(set(pairs[0])):
                progress.log(f"{strays:,} reviews lie on none of these buildings.")
        return MatchedReviews(dict(found), file.carried())

    def on_images(
        self, image_ids: ImageIds, carry_over: str = "auto", progress: Progress | None = None
    ) -> MatchedReviews:
        """Keeps the verdicts that count on the images of these rows, and sets the others aside.

        With `progress`, it warns about those, and refuses to go on where it is in doubt. Without,
        the caller must ask the user about `other_images`.
        """
        groups = defaultdict(list)
        for building, reviews in self.reviews.items():
            for each in reviews:
                if each.image:
                    groups[key_in(each.image), key_in(image_ids[building])].append((building, each))
        dropped, others = set(), []
        for keys, pairs in groups.items():
            found = compare_images([n for _, n in pairs], [image_ids[n] for n, _ in pairs])
            foreign = [pair for pair, is_same in zip(pairs, found.is_same) if not is_same]
            if not foreign:
                continue
            carried = self.carried.get(keys) if carry_over == "auto" else carry_over == "yes"
            others.append(_other_image(keys, [n for _, n in foreign], found.in_doubt, carried))
            if progress:
                _report(others[-1], progress)
            if not carried:
                dropped |= {(building, each.uid) for building, each in foreign}
        kept: defaultdict[int, list[Review]] = defaultdict(list)
        set_aside = kept.copy()
        for building, reviews in self.reviews.items():
            for each in reviews:
                (set_aside if (building, each.uid) in dropped else kept)[building].append(each)
        return replace(self, reviews=dict(kept), set_aside=dict(set_aside), other_images=others)

    def training_labels(self) -> dict[int, int]:
        """Returns the grade of each building whose newest verdict is a grade."""
        newest = {building: reviews[-1].verdict for building, reviews in self.reviews.items()}
        return {building: GRADES.index(each) for building, each in newest.items() if each in GRADES}


def _other_image(
    keys: tuple[str, str], reviews: list[Review], in_doubt: bool, carried: bool | None
) -> OtherImage:
    return OtherImage(
        image=keys[0],
        to_image=keys[1],
        title=next((each.image_title for each in reviews if each.image_title), ""),
        date=date_in_key(keys[0]),
        verdicts=len({each.uid for each in reviews}),
        in_doubt=in_doubt,
        decided=carried is not None,
        carried=bool(carried),
    )


def _report(other: OtherImage, progress: Progress) -> None:
    details = ", ".join(filter(None, [other["title"], other["date"]]))
    given = f"{other['verdicts']:,} of the verdicts were given on"
    named = f" ({details})" if details else ""
    if other["decided"]:
        outcome = "They are carried over" if other["carried"] else "They are not used"
        progress.log(f"{given} another image{named}. {outcome}, as you chose.")
    elif other["in_doubt"]:
        cause = (
            "It is very like the image of these buildings, but may be of another day"
            if other["to_image"]
            else "This layer does not record which image it was graded from"
        )
        raise UserError(
            f"{given} an image{named} that may not be this one. {cause}. If the verdicts hold for "
            "this image, set CARRY_OVER to yes. If not, set it to no."
        )
    else:
        progress.warn(
            f"{given} another image{named}, so they are not used. They stay in the review file. "
            "If they hold for this image too, set CARRY_OVER to yes."
        )
