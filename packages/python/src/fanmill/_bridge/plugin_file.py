"""The process behind `--plugin FILE.py`. The engine starts it, with the channel on descriptors 3 and 4."""

import functools
import importlib.machinery
import importlib.util
import inspect
import json
import os
import queue
import signal
import sys
import threading
import typing
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

from fanmill._bridge.channel import Channel
from fanmill._bridge.functions import Functions, Validator, custom_column
from fanmill._bridge.host import Host, failure_of
from fanmill._bridge.values import Row


def _import_file(path: Path) -> ModuleType:
    """Imports it as a script is run, beside its own modules, but not as `__main__`."""
    sys.path.insert(0, str(path.parent))
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_plugin"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=str(path)))
    module.__file__ = str(path)
    sys.modules[name] = module
    loader.exec_module(module)
    return module


def _params_reader(function: Any) -> Callable[[Row], Any]:
    """A saved config holds `generator_params` as plain data. The parameter's annotation says what they were."""

    @functools.cache
    def read(text: str) -> Any:
        params = json.loads(text)
        hint = typing.get_type_hints(inspect.unwrap(function)).get("generator_params")
        for kind in typing.get_args(hint) or [hint]:
            if inspect.isclass(kind) and issubclass(kind, BaseModel) and (params or kind is hint):
                return kind.model_validate(params)
        return SimpleNamespace(**params) if params else None

    return lambda params: read(json.dumps(params))


def _add_functions(module: ModuleType, functions: Functions) -> None:
    """Decorated functions are columns. Any other public function of the file may be named as a validator."""
    for name, value in vars(module).items():
        if not inspect.isfunction(value):
            continue
        if hasattr(value, "custom_column_metadata"):
            functions.columns[name] = custom_column(value, _params_reader(value))
        elif value.__module__ == module.__name__ and not name.startswith("_"):
            functions.validators[name] = Validator(value)


def main(path: Path) -> None:
    channel = Channel(3, 4)
    functions = Functions()
    host = Host(channel, functions)
    loads: queue.SimpleQueue[int | None] = queue.SimpleQueue()

    def receive(method: str, params: Any, request_id: int | None) -> None:
        # A program that outlives Ctrl-C keeps this process, and its next run binds its columns anew.
        if method == "bind":
            host.is_stopping = False
        if not host.receive(method, params, request_id):
            loads.put(request_id)

    def end_with_engine() -> None:
        channel.closed.wait()
        os._exit(0)

    # The terminal sends Ctrl-C to the engine too, which waits for the cells under way.
    signal.signal(signal.SIGINT, lambda *_: setattr(host, "is_stopping", True))
    channel.start(receive)
    threading.Thread(target=end_with_engine, daemon=True).start()
    while True:
        request_id = loads.get()
        try:
            _add_functions(_import_file(path), functions)
            channel.answer(request_id, functions.describe())
        except BaseException as error:
            channel.refuse(request_id, failure_of(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
