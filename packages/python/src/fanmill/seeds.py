"""Seeds that only Python can read. Each is written to Parquet, and the run keeps its own copy of that."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
from data_designer.config.seed import PartitionBlock, SeedConfig
from data_designer.plugins.registry import PluginRegistry

from fanmill.errors import InvalidJobError, Problem
from fanmill.place import SecretResolver

_READER_BATCH_ROWS = 10_000


class _Environment:
    def resolve(self, secret: str) -> str:
        return os.environ.get(secret, secret)


class Seeds:
    def __init__(self, folder: Path, readers: Sequence[Any], resolver: SecretResolver | None) -> None:
        self._folder = folder
        self._readers = {reader.get_seed_type(): reader for reader in readers}
        self._resolver = resolver

    def document_of(self, config: SeedConfig, path: str) -> dict[str, Any]:
        """The job's `seed_config`. `path` is where it stands in the job."""
        source: Any = config.source
        document = config.model_dump(mode="json", exclude={"source"})
        if reader := self._reader_of(source.seed_type):
            frames = self._read(reader, config)
            return document | {"source": self._write(frames, path), "selection_strategy": None}
        if source.seed_type == "df":
            return document | {"source": self._write([source.df], path)}
        described = source.model_dump(mode="json")
        if described.get("path") and hasattr(source, "runtime_path"):
            # It was resolved when the source was made, and the working directory may have changed since.
            described["path"] = source.runtime_path
        if self._resolver and described.get("token"):
            described["token"] = self._resolver.resolve(described["token"])
        return document | {"source": described}

    def _reader_of(self, seed_type: str) -> Any:
        registry = PluginRegistry()
        if seed_type not in self._readers and registry.plugin_exists(seed_type):
            return registry.get_plugin(seed_type).impl_cls()
        return self._readers.get(seed_type)

    def _read(self, reader: Any, config: SeedConfig) -> list[Any]:
        """The reader applies the selection: one that makes several rows of a file counts files, not rows."""
        reader.attach(config.source, self._resolver or _Environment())
        selection = config.selection_strategy
        if isinstance(selection, PartitionBlock):
            selection = selection.to_index_range(reader.get_seed_dataset_size())
        batches = reader.create_batch_reader(batch_size=_READER_BATCH_ROWS, index_range=selection, shuffle=False)
        return list(_frames_of(batches))

    def _write(self, frames: Sequence[Any], path: str) -> dict[str, Any]:
        try:
            tables = [pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in frames]
            table = pyarrow.concat_tables(tables, promote_options="permissive")
            file = self._folder / "seed.parquet"
            pyarrow.parquet.write_table(table, file)
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            cause = "; ".join(map(str, error.args))
            message = f"can't be stored as a table: {cause}. Give each column one type and a name of its own."
            raise InvalidJobError(Problem(f"{path}.source", message)) from error
        return {"seed_type": "local", "path": str(file)}


def _frames_of(batches: Any) -> Iterator[Any]:
    with contextlib.suppress(StopIteration):
        while True:
            yield batches.read_next_batch().to_pandas()
