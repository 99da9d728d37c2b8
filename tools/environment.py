"""Build the developers' environment: QGIS and the engine's packages, from conda-forge.

It leaves a script that runs any command in that environment. Needs only py-rattler.
"""

from __future__ import annotations

import argparse
import asyncio
import re
import shlex
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

ROOT = Path(__file__).resolve().parents[1]
CONDA_NAMES = {"torch": "pytorch-cpu", "matplotlib": "matplotlib-base", "pyarrow": "pyarrow-core"}
EXTRAS = (
    "python=3.12",
    "pip",
    "libopenblas",  # without it, qgis_process does not start beside the MKL build of pytorch
    "sqlite>=3.40",  # older packages overwrite libsqlite's library with one too old for GDAL
)

RUNNER = """\
#!/usr/bin/env bash
build={build}
export CONDA_PREFIX="$build/env" PATH="$build/env/bin:$PATH"
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
    # QGIS's script fails on a path with a space, so its variables are set below.
    [[ $script == */qgis-activate.sh ]] || source "$script"
done
export QGIS_PREFIX_PATH="$CONDA_PREFIX" QT_PLUGIN_PATH="$CONDA_PREFIX/plugins"
export QGIS_PLUGINPATH="$build/plugins"
qgis_python="$CONDA_PREFIX/share/qgis/python"
export PYTHONPATH="$qgis_python/plugins:$qgis_python:$QGIS_PLUGINPATH"
export QT_QPA_PLATFORM="${{QT_QPA_PLATFORM:-offscreen}}"
exec "$@"
"""


def engine_specs() -> list[str]:
    lines = (ROOT / "engine" / "requirements.txt").read_text(encoding="utf-8").splitlines()
    return [
        re.sub(r"^[\w-]+", lambda name: CONDA_NAMES.get(name[0], name[0]), line)
        for line in lines
        if not line.startswith("#")
    ]


async def create_environment(build: Path, qgis_version: str) -> None:
    records = await solve(
        ["conda-forge"],
        [f"qgis={qgis_version}", *EXTRAS, *engine_specs()],
        gateway=Gateway(cache_dir=build / "cache" / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, build / "env", build / "cache" / "packages", show_progress=False)


def link_plugin(build: Path) -> None:
    """QGIS and mypy take a package's name from its folder, and a checkout can have any name."""
    link = build / "plugins" / "aftermath"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(ROOT)


def write_runner(build: Path) -> None:
    runner = build / "run"
    runner.write_text(RUNNER.format(build=shlex.quote(str(build))), encoding="utf-8")
    runner.chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder to build in")
    parser.add_argument("qgis_version")
    options = parser.parse_args()
    build = options.build.resolve()
    print(f"Installing QGIS {options.qgis_version} and the engine's packages into {build}")
    asyncio.run(create_environment(build, options.qgis_version))
    link_plugin(build)
    write_runner(build)


if __name__ == "__main__":
    main()
