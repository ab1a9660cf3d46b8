import os
import tempfile

# Data Designer reads this as it is imported, and writes its defaults there.
_home = tempfile.TemporaryDirectory(prefix="fanmill-home-")
os.environ["DATA_DESIGNER_HOME"] = _home.name

import data_designer.config as dd  # noqa: E402
import pytest  # noqa: E402

from fanmill import DataDesigner  # noqa: E402
from model_server import ModelServer  # noqa: E402


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started
        started.shutdown()


@pytest.fixture
def designer(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return DataDesigner(tmp_path, model_providers=[dd.ModelProvider(name="local", endpoint=server.url, api_key="key")])
