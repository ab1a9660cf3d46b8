"""Requests in both directions between Python and the engine, one line of JSON each, over a pair of pipes.

`packages/fanmill/src/python/channel.ts` is the other end.
"""

import contextlib
import itertools
import json
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from fanmill._bridge.values import to_json

#: Gets a message's method, its parameters, and the id to answer, which a notice lacks. It must not block.
Receiver = Callable[[str, Any, int | None], None]


class Refusal(Exception):
    """The engine's answer to a request that it could not fulfil."""

    def __init__(self, content: dict[str, Any]) -> None:
        super().__init__(content)
        self.content = content


class ChannelClosed(Exception):
    """The engine's process has ended."""


_open_descriptors: set[int] = set()


def _let_go_in_child() -> None:
    """A forked worker that kept the pipes open would hide this process's death from the engine."""
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in _open_descriptors:
        os.dup2(null, descriptor, inheritable=False)
    os.close(null)
    _open_descriptors.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_in_child)


class Channel:
    """Owns both descriptors. Any thread may send."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.closed = threading.Event()
        self._incoming = incoming
        self._outgoing = outgoing
        self._unsent: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._ids = itertools.count(1)
        self._waiting: dict[int, Future[Any]] = {}
        self._lock = threading.Lock()
        for descriptor in (incoming, outgoing):
            os.set_inheritable(descriptor, False)
            _open_descriptors.add(descriptor)

    def start(self, receive: Receiver) -> None:
        threading.Thread(target=self._read, args=(receive,), name="fanmill-reader", daemon=True).start()
        threading.Thread(target=self._write, name="fanmill-writer", daemon=True).start()

    def request(self, method: str, params: Any) -> "Future[Any]":
        """The future raises `Refusal` or `ChannelClosed`."""
        request_id = next(self._ids)
        line = to_json({"id": request_id, "method": method, "params": params})
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.closed.is_set():
                future.set_exception(ChannelClosed())
            else:
                self._waiting[request_id] = future
        self._unsent.put(line)
        return future

    def notify(self, method: str, params: Any = None) -> None:
        self._unsent.put(to_json({"method": method, "params": params}))

    def answer(self, request_id: int | None, result: Any) -> None:
        """Raises, and sends nothing, if JSON can't hold the result."""
        self._unsent.put(to_json({"id": request_id, "result": result}))

    def refuse(self, request_id: int | None, error: dict[str, Any]) -> None:
        self._unsent.put(to_json({"id": request_id, "error": error}))

    def close(self) -> None:
        """Ends the engine's input, after what has been sent."""
        self._unsent.put(None)

    def _read(self, receive: Receiver) -> None:
        try:
            with contextlib.suppress(OSError), open(self._incoming, "rb", closefd=False) as lines:
                for line in lines:
                    # A process that is killed may leave half a line.
                    if line.endswith(b"\n"):
                        self._dispatch(json.loads(line), receive)
        finally:
            _close(self._incoming)
            with self._lock:
                self.closed.set()
            while self._waiting:
                self._waiting.popitem()[1].set_exception(ChannelClosed())

    def _dispatch(self, message: dict[str, Any], receive: Receiver) -> None:
        if "method" in message:
            receive(message["method"], message.get("params"), message.get("id"))
        elif "error" in message:
            self._waiting.pop(message["id"]).set_exception(Refusal(message["error"]))
        else:
            self._waiting.pop(message["id"]).set_result(message["result"])

    def _write(self) -> None:
        # What has gathered goes in one write, which is most of the speed of a cheap column.
        with contextlib.suppress(OSError), open(self._outgoing, "wb", closefd=False) as pipe:
            for line in iter(self._unsent.get, None):
                pipe.write(f"{line}\n".encode())
                if self._unsent.empty():
                    pipe.flush()
        _close(self._outgoing)


def _close(descriptor: int) -> None:
    _open_descriptors.discard(descriptor)
    os.close(descriptor)
