"""Write the plugin's zip for plugins.qgis.org. Needs only the standard library."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from configparser import ConfigParser
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

ROOT = Path(__file__).resolve().parents[1]
FILES = ("__init__.py", "plugin.py", "metadata.txt", "resources.qrc", "LICENSE", "README.md")
FOLDERS = ("algorithms", "bridge", "engine", "icons", "models", "spec", "ui")
SIZE_LIMIT_BYTES = 25_000_000


def plugin_files() -> Iterator[Path]:
    yield from (ROOT / name for name in FILES)
    for folder in FOLDERS:
        for path in sorted((ROOT / folder).rglob("*")):
            parts = path.relative_to(ROOT).parts
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                yield path


def write_zip(folder: Path) -> Path:
    metadata = ConfigParser()
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"aftermath-{metadata['general']['version']}.zip"
    with ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in plugin_files():
            archive.write(file, Path("aftermath", file.relative_to(ROOT)))
    size = path.stat().st_size
    if size >= SIZE_LIMIT_BYTES:
        path.unlink()
        raise SystemExit(f"The zip has {size:,} bytes. It must stay under {SIZE_LIMIT_BYTES:,}.")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    path = write_zip(parser.parse_args().folder)
    print(f"Wrote {path}, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
