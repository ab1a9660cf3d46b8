"""One call to the engine, in a process that lives as long as the call."""

import os
import queue
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import fanmill_engine
from fanmill._bridge.channel import Channel, ChannelClosed, Refusal
from fanmill._bridge.functions import Functions
from fanmill._bridge.host import Host
from fanmill.errors import EngineError, RunInterrupted, error_of, resume_advice
from fanmill.screen import Screen

#: A wait that never wakes would hide Ctrl-C on Windows.
_WAKE_SECONDS = 0.2
_EXIT_SECONDS = 5

#: Hears the run's place, at its beginning and then a few times a second.
Watcher = Callable[[str], None]


def call_engine(
    method: str,
    params: dict[str, Any],
    *,
    functions: Functions | None = None,
    threads: int | None = None,
    watch: Watcher | None = None,
    cancel: threading.Event | None = None,
) -> Any:
    """Waits for the answer. Ctrl-C, or `cancel`, stops a run cleanly; a second Ctrl-C ends it at once."""
    functions = functions or Functions()
    process, channel = _start()
    host = Host(channel, functions, threads)
    try:
        return _Call(channel, host, watch, cancel).make(method, {**params, "plugins": functions.describe()})
    except _EngineEnded as ended:
        advice = f" {resume_advice(ended.location)}" if ended.location else ""
        raise EngineError(f"Fanmill's engine {_fate_of(process)} before it answered.{advice}") from None
    except KeyboardInterrupt:
        process.kill()
        raise
    finally:
        host.close()
        channel.close()
        _reap(process)


def _start() -> tuple["subprocess.Popen[bytes]", Channel]:
    try:
        command = fanmill_engine.command("chunks/fanmill-python.js")
    except fanmill_engine.EngineMissingError as error:
        missing = EngineError(str(error))
        missing.code = "engine_missing"
        raise missing from None
    # Pipes have no name, so no other user can reach them. In a session of its own, the engine hears of Ctrl-C only
    # from us.
    its_input, outgoing = os.pipe()
    incoming, its_output = os.pipe()
    try:
        flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        process = subprocess.Popen(
            command, stdin=its_input, stdout=its_output, start_new_session=True, creationflags=flags
        )
    finally:
        os.close(its_input)
        os.close(its_output)
    return process, Channel(incoming, outgoing)


def _reap(process: "subprocess.Popen[bytes]") -> int:
    try:
        return process.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()


def _fate_of(process: "subprocess.Popen[bytes]") -> str:
    code = _reap(process)
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


class _EngineEnded(Exception):
    def __init__(self, location: str | None) -> None:
        self.location = location


class _Call:
    """Attends a call on the caller's thread, which alone may write into a notebook's cell or hear Ctrl-C."""

    def __init__(self, channel: Channel, host: Host, watch: Watcher | None, cancel: threading.Event | None) -> None:
        self._channel = channel
        self._host = host
        self._watch = watch
        self._cancel = cancel
        self._screen = Screen()
        self._notices: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._location: str | None = None

    def make(self, method: str, params: dict[str, Any]) -> Any:
        self._channel.start(self._receive)
        answer = self._channel.request(method, {**params, "interactive": self._screen.is_interactive})
        answer.add_done_callback(lambda _: self._notices.put(("answered", None)))
        try:
            self._attend(answer)
        except BaseException as error:
            self._stop(answer, error)
            raise
        finally:
            self._screen.show_status(None)
        try:
            return answer.result()
        except Refusal as refusal:
            raise error_of(refusal.content) from None
        except ChannelClosed:
            raise _EngineEnded(self._location) from None

    def _receive(self, method: str, params: Any, request_id: int | None) -> None:
        if not self._host.receive(method, params, request_id):
            self._notices.put((method, params))

    def _attend(self, answer: "Future[Any]") -> None:
        while not (answer.done() and self._notices.empty()):
            if self._cancel and self._cancel.is_set():
                raise KeyboardInterrupt
            try:
                self._take(*self._notices.get(timeout=_WAKE_SECONDS))
            except queue.Empty:
                continue

    def _take(self, method: str, params: Any) -> None:
        if method == "begin":
            self._location = params["location"]
            self._screen.log(f"Run {params['run_id']} in {self._location}")
        elif method == "status":
            self._screen.show_status(params)
        elif method == "log":
            self._screen.log(params)
        if method in ("begin", "progress") and self._watch and self._location:
            self._watch(self._location)

    def _stop(self, answer: "Future[Any]", cause: BaseException) -> None:
        """Saves the work in flight, whether Ctrl-C or the caller's own callback ended the wait."""
        self._watch = self._cancel = None
        self._channel.notify("stop")
        self._host.is_stopping = True
        try:
            self._screen.log("Stopping: saving the calls in flight. Press Ctrl-C again to quit at once.")
            self._attend(answer)
        except KeyboardInterrupt as again:
            cause = again
        if isinstance(cause, KeyboardInterrupt):
            raise RunInterrupted(self._location) from None
