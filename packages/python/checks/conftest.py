"""Checks against NVIDIA's own packages. `npm run check:data-designer` installs those and runs these."""

import os
import sys
import tempfile
from pathlib import Path

_home = tempfile.TemporaryDirectory(prefix="fanmill-home-")
os.environ["DATA_DESIGNER_HOME"] = _home.name
os.environ["NEMO_TELEMETRY_ENABLED"] = "false"
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import pytest  # noqa: E402

from model_server import ModelServer  # noqa: E402
from willing_model import reply  # noqa: E402


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ModelServer() as started:
        started.reply = reply
        yield started
        started.shutdown()
