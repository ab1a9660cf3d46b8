"""Shows a run's progress: one line that is rewritten in a terminal or a notebook, and log records anywhere."""

import logging
import sys
from typing import TextIO

logger = logging.getLogger("fanmill")


class _Stderr(logging.Handler):
    """Looks the stream up for each record, since notebooks and test runners replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            print(self.format(record), file=sys.stderr, flush=True)


def configure_logging() -> None:
    """Lets progress through, to the program's own handlers if it has any."""
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    if not logger.handlers:
        logger.addHandler(_Stderr())


def _live_stream() -> TextIO | None:
    # A notebook paints stderr as an error.
    if type(sys.stdout).__module__.startswith(("ipykernel", "google.colab")):
        return sys.stdout
    return sys.stderr if sys.stderr and sys.stderr.isatty() else None


class Screen:
    def __init__(self) -> None:
        self._stream = _live_stream() if logger.isEnabledFor(logging.INFO) else None
        self._shown = 0

    @property
    def is_interactive(self) -> bool:
        return self._stream is not None

    def show_status(self, line: str | None) -> None:
        """None clears it. Notebooks know the carriage return, but no escape that erases."""
        if self._stream is None or not (line or self._shown):
            return
        self._stream.write(f"\r{line.ljust(self._shown)}" if line else f"\r{' ' * self._shown}\r")
        self._stream.flush()
        self._shown = len(line or "")

    def log(self, text: str) -> None:
        self.show_status(None)
        logger.info("%s", text)
