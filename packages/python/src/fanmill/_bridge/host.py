"""Runs the user's functions as the engine calls for them."""

import asyncio
import contextvars
import functools
import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fanmill._bridge.channel import Channel
from fanmill._bridge.functions import BrokenContract, Function, Functions
from fanmill._bridge.models import Model, causes_of, current_session
from fanmill._bridge.values import Row, row_reader
from fanmill._bridge.workers import Workers, event_loop
from fanmill.errors import ModelError

_DEFAULT_THREADS = min(32, (os.cpu_count() or 1) + 4)
_MOST_THREADS = 1024
_OWN_FOLDER = str(Path(__file__).parents[1]) + os.sep


@dataclass
class _Binding:
    """What all the calls for one column share."""

    function: Function
    column: str
    params: Row
    models: dict[str, Row]
    read_row: Callable[[Row], Row]
    workers: Workers
    tasks: set["asyncio.Task[None]"] = field(default_factory=set)
    is_abandoned: bool = False


class Host:
    def __init__(self, channel: Channel, functions: Functions, threads: int | None = None) -> None:
        #: Once it is set, calls that have not begun are turned away.
        self.is_stopping = False
        self._channel = channel
        self._functions = functions
        self._threads = threads or _DEFAULT_THREADS
        self._context = contextvars.copy_context()
        self._bindings: dict[int, _Binding] = {}
        self._workers: dict[tuple[str, str, int], Workers] = {}

    def receive(self, method: str, params: Any, request_id: int | None) -> bool:
        """Takes a message from the channel's reader. False if it is not for the host."""
        if method == "call":
            self._begin(self._bindings[params["binding"]], params, request_id)
        elif method == "bind":
            self._bindings[params["id"]] = self._bind(params)
        elif method == "abandon":
            _abandon(self._bindings.pop(params["id"]))
        else:
            return False
        return True

    def close(self) -> None:
        self.is_stopping = True
        for binding in list(self._bindings.values()):
            _abandon(binding)
        for workers in list(self._workers.values()):
            workers.close()

    def _bind(self, bound: Row) -> _Binding:
        # A blocking function holds its thread while it waits for a model, so there must be enough to fill the limits.
        slots = sum(config["inference_parameters"]["max_parallel_requests"] for config in bound["models"].values())
        size = max(self._threads, min(2 * slots, _MOST_THREADS))
        return _Binding(
            function=self._functions.find(bound["kind"], bound["name"]),
            column=bound.get("column", ""),
            params=bound.get("params", {}),
            models=bound["models"],
            read_row=row_reader(bound["seed_fields"]),
            workers=self._workers.setdefault((bound["kind"], bound["name"], size), Workers(size, self._context)),
        )

    def _begin(self, binding: _Binding, call: Row, request_id: int | None) -> None:
        if not binding.function.is_async:
            binding.workers.submit(functools.partial(self._run, binding, call, request_id))
            return

        def start() -> None:
            task = asyncio.ensure_future(self._run_async(binding, call, request_id))
            binding.tasks.add(task)
            task.add_done_callback(binding.tasks.discard)

        event_loop().call_soon_threadsafe(start, context=self._context.copy())

    def _run(self, binding: _Binding, call: Row, request_id: int | None) -> None:
        if self._turns_away(binding, request_id):
            return
        try:
            self._answer(binding, call, request_id, self._call(binding, call))
        except BaseException as error:  # Even `sys.exit()` loses only its row.
            self._channel.refuse(request_id, failure_of(error))

    async def _run_async(self, binding: _Binding, call: Row, request_id: int | None) -> None:
        if self._turns_away(binding, request_id):
            return
        try:
            self._answer(binding, call, request_id, await self._call(binding, call))
        except BaseException as error:
            self._channel.refuse(request_id, failure_of(error))

    def _turns_away(self, binding: _Binding, request_id: int | None) -> bool:
        is_unwanted = self.is_stopping or binding.is_abandoned
        if is_unwanted:
            self._channel.refuse(request_id, {"stopping": True})
        return is_unwanted

    def _call(self, binding: _Binding, call: Row) -> Any:
        session, given = call.get("session"), call["input"]
        current_session.set(session)
        models = {alias: Model(self._channel, config, session) for alias, config in binding.models.items()}
        rows = binding.read_row(given) if isinstance(given, dict) else [binding.read_row(row) for row in given]
        return binding.function.call(rows, binding.params, models)

    def _answer(self, binding: _Binding, call: Row, request_id: int | None, made: Any) -> None:
        result = binding.function.pick(made, binding.column, call["input"])
        try:
            self._channel.answer(request_id, result)
        except (TypeError, ValueError) as error:
            raise BrokenContract("returned a value that no cell can hold") from error


def _abandon(binding: _Binding) -> None:
    binding.is_abandoned = True
    if binding.function.is_async:
        event_loop().call_soon_threadsafe(lambda: [task.cancel() for task in binding.tasks])


def failure_of(error: BaseException) -> dict[str, Any]:
    """An exception as the engine takes it. Its traceback shows the user's frames, and none of ours."""
    fault = str(error) if isinstance(error, BrokenContract) else None
    shown = (error.__cause__ or error) if fault else error
    report = traceback.TracebackException.from_exception(shown)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OWN_FOLDER)]
    failure: dict[str, Any] = {"type": type(shown).__name__, "message": str(report), "stack": "".join(report.format())}
    if fault:
        failure["fault"] = fault
    cause = next((each for each in causes_of(error) if isinstance(each, ModelError)), None)
    return failure | ({"model_error": cause.index} if cause else {})
