"""The SDK's errors, under its names and under those that programs written for Data Designer catch."""

from dataclasses import dataclass
from typing import Any

from data_designer.config.errors import InvalidConfigError
from data_designer.errors import DataDesignerError

from fanmill.account import Account


class FanmillError(DataDesignerError):
    """The base of every error that Fanmill raises on purpose."""

    code = "internal"


class DataDesignerGenerationError(FanmillError):
    """A call gave no data set."""


class DataDesignerProfilingError(FanmillError):
    """There is no analysis, since the run did not reach its end."""

    code = "no_profile"


class DataDesignerWorkflowError(FanmillError):
    """A workflow was put together or asked wrongly, or a stage passed nothing on."""

    code = "invalid_job"


@dataclass(frozen=True)
class Problem:
    path: str
    message: str
    file: str | None = None

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.path, self.message) if part)


class InvalidJobError(DataDesignerGenerationError, DataDesignerWorkflowError, InvalidConfigError):
    """A bad config, seed or option. Nothing was spent or overwritten."""

    code = "invalid_job"

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class ResumeMismatchError(InvalidJobError):
    """The folder holds a run of another job. Each problem names something that changed."""


class RunError(DataDesignerGenerationError, Account):
    """A run that ended with nothing to return. It carries the whole account."""

    def __init__(self, message: str, result: dict[str, Any], location: str | None) -> None:
        DataDesignerGenerationError.__init__(self, message, result, location)
        Account.__init__(self, result)
        self.code = (result["error"] or {}).get("code", result["status"])
        self.location = location

    def __str__(self) -> str:
        return str(self.args[0])


class NoRecordsError(RunError):
    """Every row failed."""


class RetryExhaustedError(RunError):
    """The bounds of `retry_until` ran out under `on_exhausted: raise`."""


class EmptyOutputError(RunError, DataDesignerWorkflowError):
    """A stage passed on no rows, and has no `allow_empty`."""


class RunStoppedError(RunError):
    """The run stopped before its first row. It can be resumed."""


class EarlyShutdownError(RunStoppedError):
    """So many cells failed that the run stopped before its first row."""


DataDesignerEarlyShutdownError = EarlyShutdownError


class RunNotFoundError(FanmillError):
    """There is no run at that place."""


class DamagedRunError(FanmillError):
    """A file of the run is missing or altered."""


class StoreError(FanmillError):
    """The disk or S3 failed."""


class EngineError(DataDesignerGenerationError):
    """The engine's process could not be started, or ended without an answer."""

    code = "engine_ended"


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped the run. Its finished work is in `location`, if it had begun there."""

    def __init__(self, location: str | None) -> None:
        super().__init__(*([resume_advice(location)] if location else []))
        self.location = location


class ModelError(FanmillError):
    """A model call in a custom column failed for good. If it is let through, the row is lost with this `kind`."""

    code = "model_error"

    def __init__(self, message: str, kind: str, index: int) -> None:
        super().__init__(message)
        self.kind = kind
        #: Its place among the errors that the engine keeps for the cell.
        self.index = index


class ParserException(Exception):
    """A parser raises this to refuse a reply. Its message tells the model what to mend."""


def resume_advice(location: str) -> str:
    return f"Finished work is saved in {location}. To go on, name that folder and pass resume=ResumeMode.ALWAYS."


_RUN_ERRORS = (RunError, NoRecordsError, RetryExhaustedError, RunStoppedError, EarlyShutdownError)
_OTHER_ERRORS = (RunNotFoundError, DamagedRunError, StoreError)


def error_of(refusal: dict[str, Any]) -> FanmillError:
    """The error that the engine described."""
    name, message = refusal["name"], refusal["message"]
    if "problems" in refusal:
        invalid = ResumeMismatchError if name == "ResumeMismatchError" else InvalidJobError
        return invalid(*(Problem(**problem) for problem in refusal["problems"]))
    if "result" in refusal:
        named = next((known for known in _RUN_ERRORS if known.__name__ == name), RunError)
        kind = EmptyOutputError if refusal["code"] == "empty_output" else named
        return kind(message, refusal["result"], refusal["location"])
    error = next((known for known in _OTHER_ERRORS if known.__name__ == name), FanmillError)(message)
    error.code = refusal["code"]
    return error
