"""Reads a run's Parquet files as Python programs expect them.

The engine fixes every type before the first row, so it stores what a config leaves untyped as JSON text. Data Designer
infers a type from the values, and so does this module, over the whole column.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from fanmill._bridge.values import Convert, Field, converter

_FROM_JSON: dict[str, Convert] = {"json": json.loads}


class Table:
    """The Parquet files in one folder."""

    def __init__(self, folder: Path, fields: Sequence[Field] = ()) -> None:
        self.folder = folder
        self._names = [field["name"] for field in fields]
        self._decoders = {field["name"]: decode for field in fields if (decode := converter(field["type"], _FROM_JSON))}

    @property
    def has_json_text(self) -> bool:
        return bool(self._decoders)

    @property
    def files(self) -> list[Path]:
        # By length first, since the numbers in the names may outgrow their padding.
        return sorted(self.folder.glob("*.parquet"), key=lambda file: (len(file.name), file.name))

    def count(self) -> int:
        import pyarrow.parquet

        return sum(pyarrow.parquet.read_metadata(file).num_rows for file in self.files)

    def to_frame(self) -> Any:
        """With Arrow types, as Data Designer loads it. A column of mixed values holds Python objects."""
        import pandas
        import pyarrow

        if not self.files:
            return pandas.DataFrame(columns=self._names)
        table = pyarrow.concat_tables(self._typed_tables())
        frame = table.to_pandas(types_mapper=pandas.ArrowDtype)
        for name in self._decoders.keys() - self._types.keys():
            frame[name] = pandas.Series(self._decoded(table, name), dtype=object)
        return frame

    def to_rows(self) -> list[dict[str, Any]]:
        """As plain Python values, each just as it was made."""
        import pyarrow.parquet

        rows = [row for file in self.files for row in pyarrow.parquet.read_table(file).to_pylist()]
        for row in rows:
            row.update({name: decode(row[name]) for name, decode in self._decoders.items()})
        return rows

    def write_file(self, path: Path) -> None:
        import pyarrow.parquet

        tables = self._typed_tables()
        first = next(tables)
        draft = path.with_name(f".{path.name}.draft")
        with pyarrow.parquet.ParquetWriter(draft, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        draft.replace(path)

    def write_folder(self, folder: Path) -> None:
        import pyarrow.parquet

        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for file, table in zip(self.files, self._typed_tables(), strict=True):
            pyarrow.parquet.write_table(table, folder / file.name)

    def _typed_tables(self) -> Iterator[Any]:
        import pyarrow.parquet

        for file in self.files:
            table = pyarrow.parquet.read_table(file)
            for name, arrow_type in self._types.items():
                cells = pyarrow.array(self._decoded(table, name), arrow_type)
                table = table.set_column(table.schema.get_field_index(name), name, cells)
            yield table

    @cached_property
    def _types(self) -> dict[str, Any]:
        """For each column of JSON text whose values Parquet can hold under one type."""
        return {name: found for name in self._decoders if (found := self._infer(name)) is not None}

    def _infer(self, name: str) -> Any:
        import pyarrow.parquet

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
