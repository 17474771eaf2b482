"""A real napari window. Only these fixtures import Qt, once a child process has shown that it works."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROBE = """
from napari import __version__
from qtpy.QtGui import QGuiApplication, QOpenGLContext
application = QGuiApplication([])
assert application.platformName() != "offscreen", "Qt's offscreen platform cannot show napari"
assert QOpenGLContext().create(), "there is no OpenGL"
"""
SERVERS = []  # alive until this process ends, since Qt exits when it loses its display


def pytest_collection_modifyitems(items):
    """Run these tests last. Once Qt has started, Matplotlib would pick it and a fork would be unsafe."""
    items.sort(key=lambda item: Path(__file__).parent in item.path.parents)


def start_xvfb():
    """Return a server that ends with its last client, and its display."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp", "-terminate"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    with server.stdout:
        return server, f":{server.stdout.readline().strip()}"


def skip_unless_qt_works(**environment):
    probe = subprocess.run(
        [sys.executable, "-c", PROBE], env=os.environ | environment, capture_output=True, text=True
    )
    if probe.returncode:
        lines = [line for line in probe.stderr.splitlines() if line.strip()] or ["Qt crashed"]
        cause = lines[-1] if probe.returncode == 1 else lines[0]
        pytest.skip(f"napari cannot open a window here (see docs/napari.md): {cause}")


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_CONFIG", str(tmp_path_factory.mktemp("napari") / "settings.yaml"))
        if sys.platform != "linux" or os.getenv("DISPLAY"):
            skip_unless_qt_works()
        elif shutil.which("Xvfb") is None:
            pytest.skip("napari needs a display or Xvfb, and there is neither (see docs/napari.md)")
        else:
            patch.setenv("QT_QPA_PLATFORM", "xcb")
            server, display = start_xvfb()
            try:
                skip_unless_qt_works(DISPLAY=display)
            finally:
                server.terminate()
                server.wait()
            server, display = start_xvfb()
            SERVERS.append(server)
            patch.setenv("DISPLAY", display)
        from napari.qt import get_qapp

        yield get_qapp()


@pytest.fixture(scope="session")
def window(application):
    import napari

    viewer = napari.Viewer()
    viewer.window.resize(1000, 760)
    gc.freeze()  # napari collects garbage whenever a layer goes
    yield viewer
    gc.unfreeze()
    viewer.close()


@pytest.fixture
def notices(application, monkeypatch):
    """The notifications, as (severity, message). An error that is left in the list fails the test."""
    from napari.utils.notifications import notification_manager

    found = []
    monkeypatch.setattr(
        notification_manager, "dispatch", lambda n: found.append((str(n.severity), n.message))
    )
    monkeypatch.setattr(sys, "excepthook", notification_manager.receive_error)
    yield found
    assert not [message for severity, message in found if severity == "error"]


@pytest.fixture
def user(window, notices):
    from tests.napari.driving import User

    dock, widget = window.window.add_plugin_dock_widget("regio")
    user = User(window, widget)
    user.wait()
    yield user
    window.layers.clear()
    window.dims.ndisplay = 2
    window.window.remove_dock_widget(dock)


@pytest.fixture
def calls(application, monkeypatch):
    """The arguments of each call of `regio.iterate` that the widget makes."""
    import regio

    made = []

    def iterate(image, **arguments):
        made.append({"image": image, **arguments})
        return regio.iterate(image, **arguments)

    monkeypatch.setattr("regio.napari.history.iterate", iterate)
    return made
