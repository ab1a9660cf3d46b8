"""What `create` and `preview` return."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas
from data_designer.config import preview_results
from data_designer.config.analysis.dataset_profiler import DatasetProfilerResults
from data_designer.config.config_builder import DataDesignerConfigBuilder
from data_designer.config.dataset_metadata import DatasetMetadata
from data_designer.config.utils.visualization import WithRecordSamplerMixin

from fanmill.account import Account, Explanation, TerminalFailure
from fanmill.analysis import analysis_of
from fanmill.engine import call_engine
from fanmill.errors import DataDesignerProfilingError
from fanmill.storage import ArtifactStorage
from fanmill.tables import Table


@dataclass(frozen=True)
class StoredRun:
    """A run that the engine can open again."""

    place: dict[str, Any]
    location: str

    def folder(self, download: Path) -> Path:
        """Where its files are. A deployment's have been downloaded."""
        return download if "remote" in self.place else Path(self.location)

    def ask(self, method: str, *args: Any) -> Any:
        """Calls a method of the SDK's `Run`."""
        return call_engine("run", {"place": self.place, "location": self.location, "method": method, "args": args})

    def explain(self, record_id: Any, row: int | None, stage: str | None) -> Explanation:
        if (record_id is None) == (row is None):
            raise TypeError("explain takes either a record's id or a row")
        target = str(record_id) if row is None else _given(row=row, stage=stage)
        answer = call_engine("explain", {"place": self.place, "location": self.location, "target": target})
        return Explanation(answer["seed_record_id"], answer["source_row_index"], answer["stages"], answer["text"])

    def describe(self) -> dict[str, Any]:
        return dict(call_engine("describe", {"place": self.place, "location": self.location}))

    def export(self, table: Table, path: Path | str, format: str | None, stage: str | None) -> Path:
        """`table` is the data set, or that stage's output."""
        path = Path(path)
        if (format or path.suffix[1:].lower()) == "parquet" and table.has_json_text:
            table.write_file(path)
        else:
            self.ask("export", path.resolve(), _given(format=format, stage=stage))
        return path


class DatasetCreationResults(WithRecordSamplerMixin, Account):
    """A run's data set and its account. Nothing here calls a model."""

    def __init__(
        self,
        described: dict[str, Any],
        folder: Path,
        run: StoredRun,
        config_builder: DataDesignerConfigBuilder,
        stage: int | None = None,
    ) -> None:
        result = described["result"]
        Account.__init__(self, result if stage is None else _result_of_stage(result, stage))
        outline = described["stages"][stage or 0]
        self.artifact_storage = ArtifactStorage(folder)
        self.dataset_path = folder
        #: The run's folder or, on a deployment, its URL.
        self.location = run.location
        self.dataset_metadata = DatasetMetadata(seed_column_names=outline["seed_columns"])
        self.requested_num_records = self.counts.requested
        self.task_traces: list[Any] = []
        self._profile = outline["profile"]
        self._run = run
        self._stage = None if stage is None else result["stages"][stage]["name"]
        self._config_builder = config_builder

    @property
    def actual_num_records(self) -> int:
        return self.counts.produced

    @property
    def is_partial(self) -> bool:
        return self.counts.produced < self.counts.requested

    def load_dataset(self) -> pandas.DataFrame:
        """The data set as a pandas frame."""
        return self.artifact_storage.load_dataset()

    def count_records(self) -> int:
        return self.artifact_storage.table.count()

    def load_analysis(self) -> DatasetProfilerResults:
        if not self._profile:
            raise DataDesignerProfilingError(f"The run in {self.location} has no analysis until it has ended.")
        counts = self.counts
        return analysis_of(self._profile, self._config_builder, produced=counts.produced, requested=counts.requested)

    def load_processor_dataset(self, processor_name: str) -> pandas.DataFrame:
        return self.artifact_storage.load_processor_dataset(processor_name)

    def get_path_to_processor_artifacts(self, processor_name: str) -> Path:
        return self.artifact_storage.processor_path(processor_name)

    def to_config_builder(self, columns: list[str] | None = None) -> DataDesignerConfigBuilder:
        """A new builder with the same models, seeded by this data set."""
        preview = preview_results.PreviewResults(config_builder=self._config_builder, dataset=self.load_dataset())
        return preview.to_config_builder(columns)

    def failures(self) -> list[TerminalFailure]:
        """Every lost row, those before a resume too."""
        return [
            TerminalFailure.of(record) for record in self._run.ask("failures") if record.get("stage") == self._stage
        ]

    def explain(self, record_id: Any = None, *, row: int | None = None) -> Explanation:
        """For a lost row: its cells, the prompt, the refused replies and the traceback."""
        return self._run.explain(record_id, row, self._stage)

    def unresolved(self) -> list[dict[str, Any]]:
        """The slots that `retry_until` left unresolved, each with its last attempt."""
        return [slot for slot in self._run.ask("unresolved") if slot.get("stage") == self._stage]

    def export(self, path: Path | str, *, format: str | None = None) -> Path:
        """Writes the data set as one file, in the format that its name ends in."""
        return self._run.export(self.artifact_storage.table, path, format, self._stage)

    def report(self, path: Path | str) -> Path:
        """Writes the run's HTML report."""
        self._run.ask("report", Path(path).resolve())
        return Path(path)

    def push_to_hub(
        self,
        repo_id: str,
        description: str,
        *,
        token: str | None = None,
        private: bool = False,
        tags: list[str] | None = None,
    ) -> str:
        """Uploads the run's data set and a card to the Hugging Face Hub, and returns its URL."""
        options = _given(description=description, token=token, public=not private, tags=tags)
        return str(self._run.ask("push", repo_id, options)["url"])


class PreviewResults(preview_results.PreviewResults, Account):
    """A few rows, made in memory, and their account."""

    def __init__(self, described: dict[str, Any], folder: Path, config_builder: DataDesignerConfigBuilder) -> None:
        Account.__init__(self, described["result"])
        storage = ArtifactStorage(folder)
        rows = storage.table.to_rows()
        _inline_images(rows, folder, config_builder)
        (outline,) = described["stages"]
        profile, counts = outline["profile"], self.counts
        super().__init__(
            config_builder=config_builder,
            dataset_metadata=DatasetMetadata(seed_column_names=outline["seed_columns"]),
            dataset=pandas.DataFrame(rows),
            analysis=profile
            and analysis_of(profile, config_builder, produced=counts.produced, requested=counts.requested),
            processor_artifacts={
                name: Table(storage.processor_path(name)).to_rows() for name in storage.list_processor_names()
            },
        )
        #: What the full run would take: `rows`, `requests`, `total_tokens`, `cost_usd` and `seconds`.
        self.projection: dict[str, Any] | None = described["projection"]


def _result_of_stage(result: dict[str, Any], index: int) -> dict[str, Any]:
    stage, captured = result["stages"][index], result["terminal_failures"]
    own = captured and [failure for failure in captured if failure["stage"] == stage["name"]]
    return {**result, **stage, "terminal_failures": own}


def _inline_images(rows: list[dict[str, Any]], folder: Path, builder: DataDesignerConfigBuilder) -> None:
    """A preview has no folder to keep them in, so its cells hold the images themselves, as base64."""

    def inline(path: str) -> str:
        return base64.b64encode((folder / path).read_bytes()).decode() if (folder / path).is_file() else path

    names = [column.name for column in builder.get_column_configs() if column.column_type == "image"]
    for row in rows:
        row.update({name: [inline(path) for path in row[name]] for name in names if row.get(name)})


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
