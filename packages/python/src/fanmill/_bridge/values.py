"""Cells between Python and the channel's JSON."""

import base64
import dataclasses
import datetime
import decimal
import enum
import json
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas
from pydantic import BaseModel

Row = dict[str, Any]
#: A name and a type, as the engine describes a column.
Field = Mapping[str, Any]
Convert = Callable[[Any], Any]


def _plain(value: Any) -> Any:
    """What JSON holds in place of a value that it has no form for."""
    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, decimal.Decimal | uuid.UUID | os.PathLike):
        return str(value)
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a cell can't hold a {type(value).__name__}")


to_json = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


_FROM_TEXT: dict[str, Convert] = {
    "date": datetime.date.fromisoformat,
    "time": lambda text: pandas.Timestamp(f"1970-01-01T{text}").timetz(),
    "timestamp": pandas.Timestamp,
    "decimal": decimal.Decimal,
    "binary": base64.b64decode,
}


def converter(field_type: Field, leaves: Mapping[str, Convert]) -> Convert | None:
    """Converts, at any depth, the values whose kind is among `leaves`. None if the type holds no such value."""
    kind = field_type["kind"]
    convert = leaves.get(kind)
    if kind == "list" and (item := converter(field_type["item"], leaves)):
        convert = lambda items: [item(value) for value in items]  # noqa: E731
    elif kind == "struct":
        # Parquet has no struct without fields, so the engine treats one as JSON.
        convert = _row_converter(field_type["fields"], leaves) if field_type["fields"] else leaves.get("json")
    if convert is None:
        return None
    return lambda value: None if value is None else convert(value)


def _row_converter(fields: Sequence[Field], leaves: Mapping[str, Convert]) -> Convert | None:
    converters = {field["name"]: convert for field in fields if (convert := converter(field["type"], leaves))}
    if not converters:
        return None
    return lambda row: {name: converters[name](cell) if name in converters else cell for name, cell in row.items()}


def row_reader(seed_fields: Sequence[Field]) -> Callable[[Row], Row]:
    """Gives the seed's dates, decimals and bytes, which travel as text, their Python types again."""
    return _row_converter(seed_fields, _FROM_TEXT) or (lambda row: row)
