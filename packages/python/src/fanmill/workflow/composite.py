from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_designer.config.config_builder import DataDesignerConfigBuilder
from data_designer.config.run_config import ResumeMode
from data_designer.config.seed import IndexRange, PartitionBlock, SamplingStrategy

from fanmill.errors import InvalidJobError, Problem
from fanmill.jobs import Settings, new_job
from fanmill.options import RunOptions
from fanmill.workflow.driver import Driver
from fanmill.workflow.results import CompositeWorkflowResults
from fanmill.workflow.stage import OnSuccess, Stage

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class CompositeWorkflow:
    def __init__(self, name: str, artifact_path: Path, settings: Settings) -> None:
        if name in ("", "..") or Path(name).name != name:
            raise InvalidJobError(Problem("name", "must be the name of one folder"))
        self.name = name
        self._folder = artifact_path / name
        self._settings = settings
        self._stages: list[Stage] = []

    def add_stage(
        self,
        name: str,
        config_builder: DataDesignerConfigBuilder,
        *,
        num_records: int | None = None,
        on_success: OnSuccess | None = None,
        on_success_version: str | None = None,
        output_processors: Sequence[Any] | None = None,
        output: str = "final",
        allow_empty: bool = False,
        sampling_strategy: SamplingStrategy = SamplingStrategy.ORDERED,
        selection_strategy: IndexRange | PartitionBlock | None = None,
        retry_until: Mapping[str, Any] | None = None,
        reshape: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    ) -> Self:
        """Later changes to the builder don't reach the stage.

        `on_success` gets the finished stage's folder, and returns the Parquet file or folder that the next stage is to
        read. A resume calls it again, unless it has an `on_success_version` and that is unchanged.
        """
        if any(stage.name == name for stage in self._stages):
            raise InvalidJobError(Problem("name", f'there is a stage "{name}" already'))
        if num_records is not None and num_records < 1:
            raise InvalidJobError(Problem("num_records", "must be at least 1"))
        fields = {
            "num_records": num_records,
            "output": output,
            "allow_empty": allow_empty,
            "sampling_strategy": sampling_strategy,
            "selection_strategy": selection_strategy,
            "retry_until": retry_until,
            "reshape": reshape,
        }
        processors = list(output_processors or [])
        self._stages.append(Stage(name, _copy_of(config_builder), on_success, on_success_version, processors, fields))
        return self

    def run(
        self,
        *,
        resume: ResumeMode = ResumeMode.NEVER,
        targets: str | Collection[str] | None = None,
        rerun_from: str | None = None,
        stage_output_overrides: Mapping[str, Path | str] | None = None,
        **options: Unpack[RunOptions],
    ) -> CompositeWorkflowResults:
        """Runs the stages in order.

        Args:
            resume: `NEVER` moves an earlier run's folder aside. `IF_POSSIBLE` runs a changed stage, and those after
                it, again; `ALWAYS` refuses the change.
            targets: The run ends after the last of these stages.
            rerun_from: Runs this stage and those after it again.
            stage_output_overrides: By stage, the file or folder to pass on in place of its output.
        """
        if not self._stages:
            raise InvalidJobError(Problem("stages", f'the workflow "{self.name}" has none'))
        wanted = [self._stages[-1].name] if targets is None else [targets] if isinstance(targets, str) else targets
        if not wanted:
            raise InvalidJobError(Problem("targets", "must name a stage"))
        last = max(self._index_of(name, "targets") for name in wanted)
        rerun = None if rerun_from is None else self._index_of(rerun_from, "rerun_from", last)
        if rerun is not None and resume == ResumeMode.NEVER:
            raise InvalidJobError(Problem("rerun_from", "needs resume=ResumeMode.ALWAYS or IF_POSSIBLE"))
        overrides = {
            self._index_of(name, "stage_output_overrides", last): Path(path).expanduser().resolve()
            for name, path in (stage_output_overrides or {}).items()
        }
        with new_job(self._settings) as job:
            driver = Driver(job, self._stages, self._folder, options)
            return driver.run(ResumeMode(resume), last, rerun, overrides)

    def _index_of(self, name: str, path: str, last: int | None = None) -> int:
        names = [stage.name for stage in self._stages]
        if name not in names:
            raise InvalidJobError(Problem(path, f'there is no stage "{name}". There are: {", ".join(names)}.'))
        if last is not None and names.index(name) > last:
            raise InvalidJobError(Problem(path, f'"{name}" comes after the last of the targets'))
        return names.index(name)


def _copy_of(builder: DataDesignerConfigBuilder) -> DataDesignerConfigBuilder:
    """Its lists are copied. Functions, their parameters and frames are not, since they may hold anything."""
    copied = copy.copy(builder)
    vars(copied).update({name: copy.copy(part) for name, part in vars(builder).items()})
    return copied
