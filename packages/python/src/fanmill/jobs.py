"""Sends a designer's jobs to the engine."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data_designer.config.run_config import RunConfig

from fanmill.account import Account, TerminalFailure
from fanmill.configs import Configs
from fanmill.engine import Watcher, call_engine
from fanmill.errors import InvalidJobError, Problem, RunError
from fanmill.place import Local, Remote
from fanmill.seeds import Seeds

#: The SDK takes these beside a job, and every other option in it.
_CALL_OPTIONS = ("simulate", "retry_failed", "num_records", "artifact_path", "dataset_name", "out")
_NOT_REMOTE = "which can't run on a deployment. Run the job here, or make that step one of the deployment's plugins."


@dataclass
class Settings:
    """What holds for every job of one designer."""

    place: Local | Remote
    seed_readers: Sequence[Any]
    #: Options that a call may override.
    defaults: Mapping[str, Any]
    run_config: RunConfig = field(default_factory=RunConfig)
    #: Every row that those jobs have lost.
    terminal_failures: list[TerminalFailure] = field(default_factory=list)


class Job:
    """One job on its way. Its scratch folder holds a seed that Python wrote, and a preview's rows."""

    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.scratch = scratch
        self._settings = settings
        resolver = settings.place.secret_resolver if isinstance(settings.place, Local) else None
        self.configs = Configs(Seeds(scratch, settings.seed_readers, resolver), settings.run_config)

    def place(self) -> dict[str, Any]:
        place = self._settings.place
        if isinstance(place, Local):
            return place.describe(self.configs.providers)
        if uses := self.configs.python_uses:
            raise InvalidJobError(*(Problem(use.path, f"{use.message}, {_NOT_REMOTE}") for use in uses))
        return place.describe()

    def send(
        self,
        method: str,
        fields: Mapping[str, Any],
        *,
        watch: Watcher | None = None,
        cancel: threading.Event | None = None,
    ) -> Any:
        """`fields` are the job's and the call's options together."""
        run_config = self._settings.run_config
        # RunConfig's own defaults would switch on a metrics port, and fix sizes that the plan chooses better.
        run_settings = run_config.model_dump(mode="json", exclude_unset=True)
        given = {**self._settings.defaults, "run_config": run_settings, **fields}
        job = {name: value for name, value in given.items() if value is not None}
        options = {name: job.pop(name) for name in _CALL_OPTIONS if name in job}
        try:
            answer = call_engine(
                method,
                {"place": self.place(), "job": job, "options": options, "folder": self.scratch},
                functions=self.configs.functions,
                threads=run_settings.get("non_inference_max_parallel_workers"),
                watch=watch,
                cancel=cancel,
            )
        except RunError as error:
            self._note_losses(error)
            raise
        if method in ("create", "preview"):
            self._note_losses(Account(answer["result"]))
        return answer

    def _note_losses(self, account: Account) -> None:
        self._settings.terminal_failures.extend(account.terminal_failures or [])


@contextlib.contextmanager
def new_job(settings: Settings) -> Iterator[Job]:
    with tempfile.TemporaryDirectory(prefix="fanmill-") as scratch:
        yield Job(settings, Path(scratch))


def local_folder(path: Path | str) -> Path:
    if "://" in str(path):
        message = "must be a folder on this machine, since results are read from it. The command line takes s3://."
        raise InvalidJobError(Problem("artifact_path", message))
    return Path(path).expanduser().resolve()
