"""Self-contained HTML pages. Every value in them is escaped."""

from __future__ import annotations

import base64
import io
from pathlib import Path

import jinja2
from PIL import Image


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value: "" if value is None else f"{value:.3f}"
    environment.filters["count"] = "{:,}".format
    with path.open("w", encoding="utf-8") as file:
        file.writelines(environment.get_template(template).generate(values))


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def jpeg_url(picture: Image.Image, **options: int) -> str:
    file = io.BytesIO()
    picture.save(file, "jpeg", **options)
    return data_url(file.getvalue(), "image/jpeg")
