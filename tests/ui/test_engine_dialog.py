import sys

import pytest
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest

from aftermath.bridge.python import find_engine
from aftermath.ui.engine_dialog import EngineDialog

pytestmark = pytest.mark.usefixtures("private_engine")


@pytest.fixture
def dialog():
    dialog = EngineDialog()
    dialog.show()
    yield dialog
    dialog.abandon()
    dialog.close()


def click(button):
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def wait_for_the_end(dialog):
    for _ in range(2400):
        if dialog.install.isEnabled():
            return
        QTest.qWait(50)
    pytest.fail("The installation never ended.")


def test_a_cancelled_install_can_be_retried(dialog, wheels, private_engine):
    assert "GB" in dialog.plan.text()
    dialog.wheels.setFilePath(str(wheels))
    click(dialog.install)
    click(dialog.cancel)
    wait_for_the_end(dialog)
    assert "did not finish" in dialog.status.text()

    click(dialog.install)
    wait_for_the_end(dialog)
    assert dialog.status.text().startswith("Installed")
    assert str(private_engine) in dialog.engine.text()
    assert "Successfully installed" in dialog.log.toPlainText()


def test_a_python_can_be_chosen_and_a_wrong_one_is_named(dialog, tmp_path):
    dialog.python.setFilePath(str(tmp_path / "python"))
    assert "is not a program" in dialog.engine.text()
    (tmp_path / "python3").symlink_to(sys.executable)
    dialog.python.setFilePath(str(tmp_path / "python3"))
    assert find_engine().executable == tmp_path / "python3"
