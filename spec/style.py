"""The styles of the result layers, as QML. The templates are in the folder `styles`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from string import Template

from .changes import Change
from .fields import COUNTED_GRADE, GRADE_STEMS, NOT_ASSESSED, NOT_COUNTED, Outcome
from .grades import class_title
from .situation import NOT_ANALYSED

# Each is darker than the last, so the order survives colour blindness and a grey print.
GRADE_COLOURS = ("#c6ecff", "#ffc233", "#e8590c", "#8c0a50")
NOT_ASSESSED_COLOUR = "#8a8a8a"
HIGHLIGHT_COLOUR = "#39ff14"  # unlike any grade's
CHANGE_COLOURS = {
    Change.NO_LONGER_GRADED: NOT_ASSESSED_COLOUR,
    Change.NEWLY_GRADED: "#7fbf7b",
    Change.BETTER: "#2b8cbe",
    Change.WORSE: "#d7191c",
}
# From which share of severely damaged buildings a zone gets each colour.
SEVERITY_STEPS = (
    (0.0, "Under 2%", "#c6ecff"),
    (0.02, "2 to 10%", "#ffe9a8"),
    (0.1, "10 to 25%", "#ffc233"),
    (0.25, "25 to 50%", "#e8590c"),
    (0.5, "50% or more", "#8c0a50"),
)
# Each stop's share of the display range, colour and opacity. Quiet ground stays clear.
HEAT_RAMP = (
    (0.0, "#ffe94d", 0),
    (0.12, "#ffe94d", 0),
    (0.35, "#ffc233", 110),
    (0.65, "#e8590c", 150),
    (1.0, "#b00a2c", 170),
)
# While a damage layer has this variable, its style does not mark the reviewed buildings.
WITHOUT_VERDICTS_VARIABLE = "aftermath_without_verdicts"

_TEMPLATES = Path(__file__).with_name("styles")
_DARK, _LIGHT = "#1c1c1c", "#ffffff"
# Buildings are outlines close up, filled from 1:2,500, and dots from 1:10,000.
_SCALE = "coalesce(nullif(@map_scale, 0), 5000)"
_IS_REVIEWED = (
    f"@{WITHOUT_VERDICTS_VARIABLE} IS NULL AND "
    """try("dmg_review" IS NOT NULL OR "dmg_status" IS 'unclear', false)"""
)


@dataclass(frozen=True)
class _Category:
    """One entry of a legend. A higher `level` is drawn larger, and on top."""

    value: int | str | None
    label: str
    colour: str = NOT_ASSESSED_COLOUR
    level: int = 0
    is_drawn: bool = True


def damage_style(
    labels: Mapping[int, str], *, for_points: bool = False, field: str = "damage"
) -> str:
    """Returns the style of a damage layer whose grades, in `field`, have these labels."""
    categories = [
        _Category(grade, label, GRADE_COLOURS[grade], grade)
        for grade, label in sorted(labels.items())
    ]
    categories.append(_Category(None, NOT_ASSESSED))
    if field == COUNTED_GRADE:
        categories.append(_Category(NOT_COUNTED, "In no total", is_drawn=False))
    symbol = "point.xml" if for_points else "building.xml"
    return _render("damage.qml", renderer=_categorized(field, categories, symbol))


def zone_style(grades: Sequence[int]) -> str:
    """Returns the style that names zones, and colours them by the share of these grades.

    The share is of the corrected totals where there are any, as in the reports.
    """
    words = class_title(grades).lower()
    categories = [
        _Category(step, f"{label} {words}", colour)
        for step, (_, label, colour) in enumerate(SEVERITY_STEPS)
    ]
    categories.append(_Category(None, NOT_ANALYSED))
    counts = [f'coalesce("e_{each}", "n_{each}")' for each in GRADE_STEMS]
    share = f"({' + '.join(counts[n] for n in grades)}) / nullif({' + '.join(counts)}, 0)"
    step = " + ".join(f"({share} >= {low})" for low, _, _ in SEVERITY_STEPS[1:])
    return _render("zones.qml", renderer=_categorized(step, categories, "area.xml"))


def outcome_style() -> str:
    """Returns the style of an evaluated layer. Errors are warm, and missed damage is darkest."""
    colours = {
        Outcome.TRUE_NEGATIVE: GRADE_COLOURS[0],
        Outcome.TRUE_POSITIVE: "#2b8cbe",
        Outcome.FALSE_POSITIVE: GRADE_COLOURS[1],
        Outcome.FALSE_NEGATIVE: GRADE_COLOURS[3],
    }
    categories = [
        _Category(outcome.value, outcome.value.capitalize(), colour, level)
        for level, (outcome, colour) in enumerate(colours.items())
    ]
    categories.append(_Category(None, "Not compared"))
    return _render("outcomes.qml", renderer=_categorized("outcome", categories, "building.xml"))


def change_style() -> str:
    """Returns the style of the buildings whose grade differs from an earlier layer's."""
    categories = [
        _Category(change.value, change.value, colour, level)
        for level, (change, colour) in enumerate(CHANGE_COLOURS.items())
    ]
    return _render("outcomes.qml", renderer=_categorized("change", categories, "building.xml"))


def heat_style(low: float, high: float) -> str:
    """Returns the style of a heatmap: clear at the value `low`, and red at `high`."""
    stops = "".join(
        _render(
            "heat-stop.xml",
            value=low + share * (high - low),
            label=f"{share:.0%}",
            colour=colour,
            alpha=alpha,
        )
        for share, colour, alpha in HEAT_RAMP
    )
    return _render("heat.qml", low=low, high=high, stops=stops)


def hotspot_style() -> str:
    """Returns the style of hotspots: outlines, with the first ranks written beside them."""
    return _render("outlines.qml", colour=_rgba(GRADE_COLOURS[3]), labels=_render("ranks.xml"))


def outline_style() -> str:
    """Returns the style of detected buildings: outlines through which the roofs show."""
    return _render("outlines.qml", colour=_rgba("#e8590c"), labels="")


def scene_style() -> str:
    """Returns the style of a catalog's scenes: outlines, with the proposed ones in colour."""
    categories = [
        _Category("post", "Proposed: after the event", GRADE_COLOURS[2], 2),
        _Category("pre", "Proposed: before the event", "#2b8cbe", 1),
        _Category(None, "Other scenes"),
    ]
    proposed = 'if("proposed" = 1, "phase", NULL)'
    return _render("outcomes.qml", renderer=_categorized(proposed, categories, "scene.xml"))


def photo_style() -> str:
    """Returns the style of ranked photos: points whose map tip shows the heatmap."""
    categories = [
        _Category(1, "Likely damage", GRADE_COLOURS[3], 3),
        _Category(0, "Looks normal", GRADE_COLOURS[0]),
    ]
    renderer = _categorized("anomalous", categories, "point.xml")
    return _render("photos.qml", renderer=renderer, labels=_render("ranks.xml"))


def _categorized(field: str, categories: Sequence[_Category], symbol: str) -> str:
    entries = "".join(
        _render(
            "category.xml",
            name=name,
            value="" if each.value is None else escape(str(each.value)),
            type={int: "int", str: "string"}.get(type(each.value), "NULL"),
            label=escape(each.label),
            is_drawn=str(each.is_drawn).lower(),
        )
        for name, each in enumerate(categories)
    )
    symbols = "".join(_symbol(symbol, name, each) for name, each in enumerate(categories))
    return _render("categories.xml", field=escape(field), categories=entries, symbols=symbols)


def _symbol(template: str, name: int, category: _Category) -> str:
    is_building, is_dark = template == "building.xml", category.colour == GRADE_COLOURS[3]
    between = _condition(f"{_SCALE} >= 2500 AND {_SCALE} < 10000")
    hatching = _render("hatching.xml", condition=between if is_building else "")
    reviewed = f"{_SCALE} < 6000 AND {_IS_REVIEWED}" if is_building else _IS_REVIEWED
    return _render(
        template,
        name=name,
        # A feature without a value is drawn first, so a duplicate never hides its graded twin.
        level=0 if category.value is None else category.level + 1,
        colour=_rgba(category.colour),
        edge=_rgba(_LIGHT if is_dark else _DARK),
        # Edges around the many dots of undamaged buildings would blacken a town.
        dot_edge="solid" if category.level else "no",
        size=round((0.9 if is_building else 2) + 0.4 * category.level, 1),
        hatching=hatching if category.value is None else "",
        when_near=_condition(f"{_SCALE} < 2500"),
        when_between=between,
        when_far=_condition(f"{_SCALE} >= 10000"),
        when_reviewed=_condition(reviewed),
        # A legend draws every layer of a symbol, but gives this one no size.
        mark_size=_condition(f"if({reviewed}, 1.2, 0)", "size"),
    )


def _condition(expression: str, name: str = "enabled") -> str:
    return _render("condition.xml", property=name, expression=escape(expression))


def _render(template: str, **values: object) -> str:
    return Template((_TEMPLATES / template).read_text(encoding="utf-8")).substitute(values)


def _rgba(colour: str) -> str:
    return ",".join(map(str, (*bytes.fromhex(colour[1:]), 255)))
