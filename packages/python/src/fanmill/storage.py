"""A data set's folder, under the names of Data Designer's `ArtifactStorage`."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas

from fanmill.errors import InvalidJobError, Problem
from fanmill.tables import Table

_TYPED = "typed"


class ArtifactStorage:
    def __init__(self, folder: Path) -> None:
        self.base_dataset_path = folder
        self.artifact_path = folder.parent
        self.dataset_name = self.resolved_dataset_name = folder.name
        self.metadata_file_path = folder / "metadata.json"
        self.dropped_columns_dataset_path = folder / "dropped-columns-parquet-files"
        self.processors_outputs_path = folder / "processors-files"
        self.table = Table(folder / "parquet-files")

    @cached_property
    def final_dataset_path(self) -> Path:
        """The folder of Parquet files. Where those hold JSON text, it is a copy with the types of `load_dataset`."""
        return self.typed_path(self.table)

    def load_dataset(self) -> pandas.DataFrame:
        return self.table.to_frame()

    def load_dataset_with_dropped_columns(self) -> pandas.DataFrame:
        dropped = Table(self.dropped_columns_dataset_path)
        return self.load_dataset().join(dropped.to_frame()) if dropped.files else self.load_dataset()

    def list_processor_names(self) -> list[str]:
        return sorted(folder.name for folder in self.processors_outputs_path.glob("*/"))

    def processor_path(self, processor_name: str) -> Path:
        if processor_name not in (names := self.list_processor_names()):
            message = f'no processor "{processor_name}" wrote a table. Those that did: {", ".join(names) or "none"}.'
            raise InvalidJobError(Problem("processor_name", message))
        return self.processors_outputs_path / processor_name

    def load_processor_dataset(self, processor_name: str) -> pandas.DataFrame:
        return Table(self.processor_path(processor_name)).to_frame()

    def read_metadata(self) -> dict[str, Any]:
        return dict(json.loads(self.metadata_file_path.read_bytes()))

    def typed_path(self, table: Table) -> Path:
        """Where any Parquet reader finds one of this folder's tables with the types of `load_dataset`."""
        if not table.has_json_text:
            return table.path
        copy = self.base_dataset_path / _TYPED / table.path.relative_to(self.base_dataset_path)
        table.write_folder(copy)
        return copy

    def typed_base_path(self) -> Path:
        """A folder laid out as this one, for code that reads its `parquet-files` by name."""
        view = self.final_dataset_path.parent
        for entry in self.base_dataset_path.iterdir():
            if entry != view and not (view / entry.name).exists():
                (view / entry.name).symlink_to(Path("..", entry.name), entry.is_dir())
        return view
