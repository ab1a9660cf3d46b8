"""Runs a workflow as one job of the engine.

A Python callback may return any rows, so each is a review: the job runs with that stage as its target, and is then
resumed with the callback's rows as the stage's override.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from data_designer.config.run_config import ResumeMode

from fanmill.errors import DataDesignerWorkflowError, InvalidJobError, Problem, ResumeMismatchError
from fanmill.jobs import Job
from fanmill.results import StoredRun
from fanmill.screen import logger
from fanmill.tables import Table
from fanmill.workflow.callbacks import Callbacks
from fanmill.workflow.results import CompositeWorkflowResults
from fanmill.workflow.stage import Stage

_FINISHED = ("succeeded", "partial", "completed_empty")


class Driver:
    def __init__(self, job: Job, stages: Sequence[Stage], folder: Path, options: Mapping[str, Any]) -> None:
        self._job = job
        self._stages = stages
        self._folder = folder
        self._callbacks = Callbacks(folder)
        documents = [stage.document(job.configs, index) for index, stage in enumerate(stages)]
        self._fields = {**options, "stages": documents}
        self._place = job.place()
        self._resume = ResumeMode.NEVER
        self._may_rerun = False
        #: By stage, what it passes on in place of its own output.
        self._outputs: dict[int, Path] = {}
        #: The first stage that is still to be set aside.
        self._rerun: int | None = None
        self._lost: list[Any] = []

    def run(
        self, resume: ResumeMode, last: int, rerun: int | None, overrides: Mapping[int, Path]
    ) -> CompositeWorkflowResults:
        for index, path in overrides.items():
            self._check_rows(index, path, "stage_output_overrides")
        pauses = [index for index, stage in enumerate(self._stages) if stage.on_success or index in overrides]
        self._begin(resume, rerun, min([*pauses, last]))
        for index, stage in enumerate(self._stages[: last + 1]):
            override = overrides.get(index)
            if index == last or (stage.on_success and not override) or (override and _is_empty(override)):
                described = self._advance(index)
                own = described["result"]["stages"][index]
                if own["status"] not in _FINISHED:
                    break
                if stage.on_success and not override:
                    override = self._callbacks.output_of(stage, stage.on_success, own["counts"]["produced"])
                    self._check_rows(index, override, "on_success")
                if override and _is_empty(override) and not stage.fields["allow_empty"]:
                    message = f'The output of stage "{stage.name}" is empty. Set allow_empty if that is acceptable.'
                    raise DataDesignerWorkflowError(message)
                if own["status"] == "completed_empty" and not override:
                    break
            if override:
                self._outputs[index] = override
                if _is_empty(override):
                    break
        if described["result"]["terminal_failures"] is not None:
            described["result"]["terminal_failures"] = self._lost
        run = StoredRun(self._place, described["location"])
        return CompositeWorkflowResults(described, self._folder, run, self._stages[: last + 1], self._outputs)

    def _begin(self, resume: ResumeMode, rerun: int | None, first_pause: int) -> None:
        is_there = self._folder.is_dir() and any(self._folder.iterdir())
        if resume == ResumeMode.NEVER and is_there:
            self._move_aside(first_pause)
        self._may_rerun = resume == ResumeMode.IF_POSSIBLE
        if resume == ResumeMode.ALWAYS or (self._may_rerun and is_there):
            self._resume, self._rerun = ResumeMode.ALWAYS, rerun

    def _move_aside(self, first_pause: int) -> None:
        """The new run takes the name, so that a later resume finds it. A job that is refused moves nothing."""
        if "remote" in self._place or not (self._folder / "_work").is_dir():
            return
        if StoredRun(self._place, str(self._folder)).describe()["result"]["status"] == "running":
            return
        self._job.send("validate", self._fields | {"targets": self._stages[first_pause].name, "retry_failed": None})
        aside = self._folder.with_name(f"{self._folder.name}_{datetime.now(timezone.utc):%Y-%m-%d_%H%M%S_%f}")
        self._folder.rename(aside)
        logger.info("The earlier run has been moved to %s", aside)

    def _advance(self, target: int) -> dict[str, Any]:
        """Has the run go as far as a stage, and describes it."""
        while True:
            if self._rerun is not None:
                self._callbacks.forget(self._stages[self._rerun :])
            review = {
                "targets": self._stages[target].name,
                "rerun_from": None if self._rerun is None else self._stages[self._rerun].name,
                "stage_output_overrides": {
                    self._stages[at].name: _seed_path(path) for at, path in self._outputs.items()
                },
            }
            try:
                described = self._job.send(
                    "create", self._fields | review | {"out": self._folder, "resume": self._resume}
                )
            except ResumeMismatchError as error:
                if [problem.path for problem in error.problems] == ["targets"] and "remote" not in self._place:
                    # It has gone further already, and nothing up to here has changed.
                    return StoredRun(self._place, str(self._folder)).describe()
                self._rerun = self._first_changed(error)
            else:
                self._resume, self._rerun = ResumeMode.ALWAYS, None
                self._lost += described["result"]["terminal_failures"] or []
                return dict(described)

    def _first_changed(self, error: ResumeMismatchError) -> int:
        """Where to run again from. Other rows for a stage ask for that by themselves; other changes need leave."""
        after = {f"stage_output_overrides.{stage.name}": at + 1 for at, stage in enumerate(self._stages)}
        changed = []
        for problem in error.problems:
            in_stage = re.match(r"stages\[(\d+)]", problem.path)
            if problem.path not in after and not self._may_rerun:
                raise error
            changed.append(after.get(problem.path, int(in_stage[1]) if in_stage else 0))
        first = min(changed)
        if first >= (len(self._stages) if self._rerun is None else self._rerun):
            raise error
        logger.info('Stage "%s" runs again, since it or its input has changed.', self._stages[first].name)
        return first

    def _check_rows(self, index: int, path: Path, field: str) -> None:
        if not Table(path).files:
            raise InvalidJobError(
                Problem(field, f'for stage "{self._stages[index].name}", there are no rows at {path}')
            )


def _is_empty(path: Path) -> bool:
    return (path.is_dir() or path.suffix == ".parquet") and Table(path).count() == 0


def _seed_path(path: Path) -> Path:
    return path / "*.parquet" if path.is_dir() else path
