"""Where the user's functions run. Every thread is a daemon, so a function that hangs can't keep the program alive."""

import asyncio
import contextlib
import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable


class Workers:
    """Up to `size` threads, which see the context variables of the program that began the run."""

    def __init__(self, size: int, context: contextvars.Context) -> None:
        self._size = size
        self._context = context
        self._started = 0
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        if self._started < self._size:
            self._started += 1
            context = self._context.copy()
            threading.Thread(target=context.run, args=(self._work,), name="fanmill-worker", daemon=True).start()

    def close(self) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            job()


_loop_lock = threading.Lock()


def event_loop() -> asyncio.AbstractEventLoop:
    """One loop for all runs, since a user's async client stays bound to the loop that first used it."""
    with _loop_lock:
        return _loop_of(os.getpid())


@functools.cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=_keep_running, args=(loop,), name="fanmill-async", daemon=True).start()
    return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    """A task that calls `sys.exit()` breaks out of the loop, and every other task would then wait for ever."""
    while True:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
