"""Run tests in the Windows build of the engine, under Wine.

The real installer first installs the real lock file, from an offline folder. Only the Python is
not the one that users get: it is conda-forge's, which `wine.py` packed.

Under Wine, pip needs minutes for so many files. So in the quick run uv unpacks the lock file's
packages, and the installer installs one small package that points to them.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
from pathlib import Path

from ..bridge.builds import BUILDS, PYTHON_VERSION
from ..bridge.offline import prepare_folder
from .mirror import Mirror
from .package import ROOT, plugin_files
from .wine import USER, wine_variables

INSTALLER_TESTS = "tests/windows/test_installer.py"
QUICK_TESTS = ("tests/windows/test_engine.py",)
ALL_TESTS = (*QUICK_TESTS, "tests/engine", "tests/models", "tests/spec", "tests/stored")
_NO_QGIS = 'import pytest\npytest.skip("Wine has no QGIS", allow_module_level=True)\n'


class Windows:
    """A Wine prefix with one user, whose name has a space and letters of another script."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._home = folder / "prefix" / "drive_c" / "users" / USER
        profile = self._home / "AppData" / "Roaming" / "QGIS" / "QGIS3" / "profiles" / "default"
        self._plugin = profile / "python" / "plugins" / "aftermath"
        self._test_tools = folder / "test-tools"
        self.engines = self._home / "AppData" / "Local" / "aftermath-engine"
        self.host_python = folder / "python" / "python.exe"  # it plays the part of QGIS's

    def copy_plugin(self) -> None:
        """Put the plugin's files where QGIS would, with the tests and their tools."""
        shutil.rmtree(self._plugin, ignore_errors=True)
        for file in (*plugin_files(), ROOT / "pyproject.toml"):
            (copy := self._plugin / file.relative_to(ROOT)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(file, copy)
        for name in ("tests", "tools", "benchmarks"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, self._plugin / name, ignore=ignore)

    def prepare_offline_folder(self) -> None:
        """Download the Windows build, as a user would for a computer without internet."""
        with Mirror(self._folder / "mirror") as mirror:
            mirror.add_python(self._folder / "python.tar.gz")
            prepare_folder(mirror.with_python(BUILDS["windows"]), self._home / "USB диск")

    def unpack_locked_packages(self) -> None:
        """Put the packages of the Windows build into the folder `packages`."""
        _uv_pip("sync", self._folder / "packages", "--require-hashes", BUILDS["windows"].lock)

    def install_pytest(self) -> None:
        """Get pytest for Windows, and make it skip each test that imports QGIS or its GDAL."""
        _uv_pip("install", self._test_tools, "pytest>=9,<10", "hypothesis")
        for name in ("qgis.py", "osgeo.py"):
            (self._test_tools / name).write_text(_NO_QGIS, encoding="utf-8")

    def pytest(self, python: Path, *arguments: str) -> None:
        """Run pytest in a Python for Windows. If it fails, so does this program."""
        paths = (self._plugin.parent, self._test_tools)
        variables = wine_variables(self._folder) | {
            "PYTHONPATH": ";".join(map(self._windows_path, paths)),
            "PYTHONIOENCODING": "utf-8",
            "WINE_FOLDER": self._windows_path(self._folder),
        }
        # Some tests download a pretrained backbone.
        variables |= {name: value for name, value in os.environ.items() if name.startswith("HF_")}
        if certificates := os.getenv("SSL_CERT_FILE"):
            variables["SSL_CERT_FILE"] = self._windows_path(Path(certificates))
        command = ("wine", self._windows_path(python), "-m", "pytest", *arguments)
        # Under Wine, Python starts only if its standard streams are pipes or a terminal.
        with subprocess.Popen(
            command,
            cwd=self._plugin,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            subprocess.run(["cat"], stdin=process.stdout, check=True)
        if process.returncode:
            raise SystemExit(process.returncode)

    def _windows_path(self, path: Path) -> str:
        drive = self._folder / "prefix" / "drive_c"
        text = f"C:/{path.relative_to(drive)}" if path.is_relative_to(drive) else f"Z:{path}"
        return text.replace("/", "\\")


def _uv_pip(command: str, target: Path, *arguments: str | Path) -> None:
    windows = ("--python-platform=windows", f"--python-version={PYTHON_VERSION}")
    options = ("--quiet", "--cache-dir", target.with_name("cache"), "--target", target)
    subprocess.run(("uv", "pip", command, *options, *windows, *arguments), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="the folder that wine.py built")
    parser.add_argument("--quick", action="store_true", help="run only the worker's tests")
    parser.add_argument("--keep-engine", action="store_true", help="do not install it again")
    options, for_pytest = parser.parse_known_args()
    os.environ["PIP_QUIET"] = "2"
    windows = Windows(options.folder.resolve())
    windows.copy_plugin()
    if not options.keep_engine:
        shutil.rmtree(windows.engines, ignore_errors=True)
        windows.install_pytest()
        if options.quick:
            windows.unpack_locked_packages()
        else:
            windows.prepare_offline_folder()
        selection = "small_build" if options.quick else "not small_build"
        windows.pytest(windows.host_python, "--noconftest", INSTALLER_TESTS, "-k", selection)
    python = next(windows.engines.glob("*/python/python.exe"))
    tests = QUICK_TESTS if options.quick else ALL_TESTS
    windows.pytest(python, "-o", f"testpaths={' '.join(tests)}", *for_pytest)


if __name__ == "__main__":
    main()
