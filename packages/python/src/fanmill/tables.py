"""Reads a run's Parquet files as Python programs expect them.

The engine fixes every type before the first row, so it stores what a config leaves untyped as JSON text. Data Designer
infers a type from the values, and so does this module, over the whole column.
"""

import json
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas
import pyarrow
import pyarrow.parquet

from fanmill._bridge.values import Convert, converter

#: The engine lists such columns under this key of a file's metadata.
_JSON_FIELDS = b"fanmill.json_fields"
_FROM_JSON: dict[str, Convert] = {"json": json.loads}


class Table:
    """One Parquet file, or those in a folder."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _decoders(self) -> dict[str, Convert]:
        notes = (self.files and pyarrow.parquet.read_metadata(self.files[0]).metadata) or {}
        fields = json.loads(notes.get(_JSON_FIELDS, "[]"))
        return {field["name"]: decode for field in fields if (decode := converter(field["type"], _FROM_JSON))}

    @property
    def has_json_text(self) -> bool:
        return bool(self._decoders)

    @property
    def files(self) -> list[Path]:
        return [self.path] if self.path.is_file() else sorted(self.path.glob("*.parquet"))

    def count(self) -> int:
        return sum(pyarrow.parquet.read_metadata(file).num_rows for file in self.files)

    def to_frame(self) -> pandas.DataFrame:
        """With Arrow types, as Data Designer loads it. A column of mixed values holds Python objects."""
        if not self.files:
            return pandas.DataFrame()
        table = pyarrow.concat_tables(self._typed_tables(), promote_options="permissive")
        frame = table.to_pandas(types_mapper=pandas.ArrowDtype)
        for name in self._decoders.keys() - self._types.keys():
            frame[name] = pandas.Series(self._decoded(table, name), dtype=object)
        return frame

    def to_rows(self) -> list[dict[str, Any]]:
        """As plain Python values, each just as it was made."""
        rows = [row for file in self.files for row in pyarrow.parquet.read_table(file).to_pylist()]
        for row in rows:
            row.update({name: decode(row[name]) for name, decode in self._decoders.items()})
        return rows

    def write_file(self, path: Path) -> None:
        tables = self._typed_tables()
        first = next(tables)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.draft")
        with pyarrow.parquet.ParquetWriter(draft, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        draft.replace(path)

    def write_folder(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for file, table in zip(self.files, self._typed_tables(), strict=True):
            pyarrow.parquet.write_table(table, folder / file.name)

    def _typed_tables(self) -> Iterator[Any]:
        for file in self.files:
            table = pyarrow.parquet.read_table(file).replace_schema_metadata()
            for name, arrow_type in self._types.items():
                cells = pyarrow.array(self._decoded(table, name), arrow_type)
                table = table.set_column(table.schema.get_field_index(name), name, cells)
            yield table

    @cached_property
    def _types(self) -> dict[str, Any]:
        """For each column of JSON text whose values Parquet can hold under one type."""
        return {name: found for name in self._decoders if (found := self._infer(name)) is not None}

    def _infer(self, name: str) -> Any:
        try:
            batches = (self._decoded(pyarrow.parquet.read_table(file, columns=[name]), name) for file in self.files)
            schemas = [pyarrow.schema({name: pyarrow.array(values).type}) for values in batches]
            schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
            pyarrow.parquet.write_table(schema.empty_table(), pyarrow.BufferOutputStream())
        except (pyarrow.ArrowException, OverflowError):
            return None
        return schema.field(name).type

    def _decoded(self, table: Any, name: str) -> list[Any]:
        return [self._decoders[name](cell) for cell in table.column(name).to_pylist()]
