"""Builds the engine into the wheel. It needs the whole repository, Node and npm."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineBuild(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        node = shutil.which("node")
        if node is None:
            raise RuntimeError("Fanmill needs Node.js 20.19 or later on the PATH. Install it from https://nodejs.org")
        repository = Path(self.root).parents[1]
        self._scratch = tempfile.TemporaryDirectory(prefix="fanmill-engine-")
        subprocess.run([node, "scripts/install.mjs"], cwd=repository, check=True)
        subprocess.run([node, "scripts/build-python-engine.mjs", self._scratch.name], cwd=repository, check=True)
        build_data["force_include"][self._scratch.name] = "fanmill_engine/built"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
