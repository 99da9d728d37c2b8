"""Self-contained HTML pages, and other markup from templates. Every value in them is escaped."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import jinja2


def render(template: str, **values: object) -> Iterator[str]:
    """Yields the text of a template in parts."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value: "" if value is None else f"{value:.3f}"
    environment.filters["count"] = "{:,}".format
    return environment.get_template(template).generate(values)


def write_page(path: Path, template: str, **values: object) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(render(template, **values))
