"""What a workflow's `run` returns."""

import enum
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas
from data_designer.config.analysis.dataset_profiler import DatasetProfilerResults

from fanmill.account import Account, Explanation
from fanmill.errors import DataDesignerWorkflowError
from fanmill.results import DatasetCreationResults, StoredRun
from fanmill.tables import Table
from fanmill.workflow.stage import Stage


class SkippedStageStatus(str, enum.Enum):
    SKIPPED_EMPTY_UPSTREAM = "skipped_empty_upstream"
    #: The run stopped before it.
    PENDING = "pending"


@dataclass(frozen=True)
class SkippedStageResult:
    status: SkippedStageStatus
    upstream_stage: str


StageResult = DatasetCreationResults | SkippedStageResult


class CompositeWorkflowResults(Account, Mapping[str, StageResult]):
    """Each stage's results by its name, and the account of the whole run."""

    def __init__(
        self,
        described: dict[str, Any],
        folder: Path,
        run: StoredRun,
        stages: Sequence[Stage],
        overrides: Mapping[int, Path],
    ) -> None:
        super().__init__(described["result"])
        self.name = folder.name
        self.location = run.location
        self.final_stage_name = stages[-1].name
        self.stage_results: dict[str, StageResult] = {}
        self._run = run
        self._outputs: dict[str, Table] = {}
        self._overridden = {stages[index].name for index in overrides}
        statuses = [stage["status"] for stage in self.result["stages"]]
        upstream = ""
        for index, stage in enumerate(stages):
            if index >= len(statuses) or statuses[index] in ("pending", "skipped_empty_upstream"):
                has_stopped = self.status == "stopped"
                status = SkippedStageStatus.PENDING if has_stopped else SkippedStageStatus.SKIPPED_EMPTY_UPSTREAM
                self.stage_results[stage.name] = SkippedStageResult(status, upstream)
                continue
            upstream, own = stage.name, folder / "stages" / stage.name
            self.stage_results[stage.name] = DatasetCreationResults(described, own, run, stage.builder, index)
            self._outputs[stage.name] = Table(overrides.get(index, own / stage.output_folder))

    def __getitem__(self, stage_name: str) -> StageResult:
        return self.stage_results[stage_name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.stage_results)

    def __len__(self) -> int:
        return len(self.stage_results)

    @property
    def final_result(self) -> DatasetCreationResults:
        return self._result_of(self.final_stage_name)

    def load_dataset(self) -> pandas.DataFrame:
        return self.load_stage_output(self.final_stage_name)

    def load_analysis(self) -> DatasetProfilerResults:
        return self.final_result.load_analysis()

    def count_records(self) -> int:
        return self.count_stage_output_records(self.final_stage_name)

    def export(self, path: Path | str, *, format: str | None = None) -> Path:
        return self.export_stage(self.final_stage_name, path, format=format)

    def get_stage_output_path(self, stage_name: str) -> Path:
        """What the stage passes on: its selected table, its callback's rows, or its override."""
        table = self._output_of(stage_name)
        if stage_name in self._overridden:
            return table.path
        return self._result_of(stage_name).artifact_storage.typed_path(table)

    def load_stage_output(self, stage_name: str) -> pandas.DataFrame:
        return self._output_of(stage_name).to_frame()

    def count_stage_output_records(self, stage_name: str) -> int:
        return self._output_of(stage_name).count()

    def export_stage(self, stage_name: str, path: Path | str, *, format: str | None = None) -> Path:
        table = self._output_of(stage_name)
        if stage_name not in self._overridden:
            return self._run.export(table, path, format, stage_name)
        # These rows are the caller's own file, and no table of the run.
        path = Path(path)
        kind = format or path.suffix[1:].lower()
        if kind == "parquet":
            table.write_file(path)
        elif kind == "csv":
            table.to_frame().to_csv(path, index=False)
        elif kind == "jsonl":
            table.to_frame().to_json(path, orient="records", lines=True, force_ascii=False, date_format="iso")
        else:
            raise DataDesignerWorkflowError(f"{path} needs a format: one of jsonl, csv, parquet")
        return path

    def explain(self, record_id: Any = None, *, row: int | None = None, stage: str | None = None) -> Explanation:
        """What became of one record in every stage."""
        return self._run.explain(record_id, row, stage)

    def push_to_hub(self, repo_id: str, description: str, **options: Any) -> str:
        if self.final_stage_name in self._overridden:
            raise DataDesignerWorkflowError("The last stage's rows are not the run's own. Export them instead.")
        return self.final_result.push_to_hub(repo_id, description, **options)

    def _result_of(self, stage_name: str) -> DatasetCreationResults:
        result = self.stage_results[stage_name]
        if isinstance(result, SkippedStageResult):
            raise DataDesignerWorkflowError(f'Stage "{stage_name}" did not run: {result.status.value}.')
        return result

    def _output_of(self, stage_name: str) -> Table:
        self._result_of(stage_name)
        return self._outputs[stage_name]
