"""The built engine, and how to start it. It stands apart from `fanmill` so that the command imports nothing heavy."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

_OLDEST_NODE = (20, 19)
_INSTALL_NODE = "Install it from https://nodejs.org, or with `conda install -c conda-forge nodejs`."


class EngineMissingError(RuntimeError):
    """Node, or the built engine, is not there. The message says what to install."""


def command(entry: str) -> list[str]:
    """The command that runs one of the engine's files."""
    folder = Path(os.environ.get("FANMILL_ENGINE") or Path(__file__).with_name("built"))
    if not (folder / entry).is_file():
        raise EngineMissingError(
            f"There is no built engine in {folder}. Install Fanmill from its wheel, "
            "or run `npm run build` in a checkout and set FANMILL_ENGINE to its dist folder."
        )
    node = shutil.which("node")
    if node is None:
        raise EngineMissingError(f"Fanmill needs Node.js 20.19 or later, and no `node` is on the PATH. {_INSTALL_NODE}")
    _check_version(node)
    return [node, str(folder / entry)]


@functools.cache
def _check_version(node: str) -> None:
    said = subprocess.run([node, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said))) < _OLDEST_NODE:
        found = said or "broken"
        raise EngineMissingError(f"Fanmill needs Node.js 20.19 or later, and {node} is {found}. {_INSTALL_NODE}")


def main() -> None:
    """The `fanmill` command. A `--plugin FILE.py` runs in this Python."""
    try:
        arguments = [*command("cli.js"), *sys.argv[1:]]
    except EngineMissingError as error:
        sys.exit(f"error: {error}")
    os.environ.setdefault("FANMILL_PYTHON", sys.executable)
    if os.name == "posix":
        os.execv(arguments[0], arguments)
    sys.exit(subprocess.call(arguments))
