"""The user's functions, behind the one shape in which the host calls them."""

import inspect
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas

from fanmill._bridge.models import Model
from fanmill._bridge.values import Row
from fanmill.declarations import Declaration, declaration_of

logger = logging.getLogger("fanmill")

Models = Mapping[str, Model]


class BrokenContract(Exception):
    """A function returned the wrong thing. The message becomes a failure's reason, so it holds nothing of the row."""


class Function(Protocol):
    @property
    def is_async(self) -> bool: ...

    def call(self, given: Row | list[Row], params: Row, models: Models) -> Any:
        """Runs the user's code. What it returns is awaited, if need be, and given to `pick`."""

    def pick(self, made: Any, column: str, given: Row | list[Row]) -> Any:
        """The result as the engine takes it."""


@dataclass
class Column:
    """A custom column, or an installed plugin's."""

    generate: Callable[[Any, Row, Models], Any]
    by_cell: bool
    is_async: bool
    required_columns: Sequence[str]
    side_effect_columns: Sequence[str]
    model_aliases: Sequence[str]
    declaration: Declaration
    _has_warned: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        if unknown := self.declaration.side_effect_types.keys() - set(self.side_effect_columns):
            raise TypeError(f"declare names {sorted(unknown)}, which are not among the column's side_effect_columns")

    def describe(self, tool_aliases: Sequence[str]) -> dict[str, Any]:
        types = self.declaration.side_effect_types
        return {
            "takes": "cell" if self.by_cell else "batch",
            "type": self.declaration.type,
            "required_columns": self.required_columns,
            "side_effect_columns": {name: types.get(name, "json") for name in self.side_effect_columns},
            "model_aliases": self.model_aliases,
            "tool_aliases": tool_aliases if self.model_aliases else [],
            **_version_of(self.declaration),
        }

    def call(self, given: Row | list[Row], params: Row, models: Models) -> Any:
        return self.generate(dict(given) if isinstance(given, dict) else _frame_of(given), params, models)

    def pick(self, made: Any, column: str, given: Row | list[Row]) -> Any:
        outputs = [column, *self.side_effect_columns]
        if isinstance(given, dict):
            if not isinstance(made, dict):
                raise BrokenContract(f"returned a {type(made).__name__}, and must return the row as a dict")
            self._check_keys(made, outputs, given)
            return {name: made[name] for name in outputs} if self.side_effect_columns else made[column]
        _check_frame(made, len(given))
        self._check_keys(made.columns, outputs, given[0])
        rows = _rows_of(made[outputs])
        return rows if self.side_effect_columns else [row[column] for row in rows]

    def _check_keys(self, keys: Any, outputs: list[str], given: Row) -> None:
        for name in outputs:
            if name not in keys:
                raise BrokenContract(f'did not set "{name}"')
        if not self._has_warned and (others := [key for key in keys if key not in given and key not in outputs]):
            self._has_warned = True
            logger.warning(
                'Column "%s" also sets %s. To keep them, add them to side_effect_columns.', outputs[0], others
            )


def _version_of(declaration: Declaration) -> dict[str, str]:
    return {} if declaration.version is None else {"version": declaration.version}


def custom_column(function: Any, params_of: Callable[[Row], Any]) -> Column:
    """Wraps a function that has `@custom_column_generator`. `params_of` gives its `generator_params`."""
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names = [name for name, parameter in inspect.signature(function).parameters.items() if parameter.kind in positional]

    def generate(data: Any, params: Row, models: Models) -> Any:
        return function(data) if len(names) == 1 else function(*(data, params_of(params), models)[: len(names)])

    metadata = function.custom_column_metadata
    return Column(
        generate,
        by_cell=names[0] == "row",
        is_async=inspect.iscoroutinefunction(inspect.unwrap(function)),
        required_columns=list(metadata.get("required_columns", [])),
        side_effect_columns=list(metadata.get("side_effect_columns", [])),
        model_aliases=list(metadata.get("model_aliases", [])),
        declaration=declaration_of(function),
    )


@dataclass
class Validator:
    """A `local_callable` validator: a frame of target columns in, a frame of verdicts out."""

    function: Callable[[Any], Any]

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    def call(self, given: Row | list[Row], params: Row, models: Models) -> Any:
        return self.function(_frame_of(given))

    def pick(self, made: Any, column: str, given: Row | list[Row]) -> Any:
        _check_frame(made, len(given))
        if "is_valid" not in made.columns:
            raise BrokenContract('did not set "is_valid"')
        return [{**verdict, "is_valid": _truth(verdict["is_valid"])} for verdict in _rows_of(made)]


def _truth(value: Any) -> Any:
    """A column of flags with a gap in it has often become one of numbers."""
    return bool(value) if isinstance(value, int | float) and value in (0, 1) else value


def _frame_of(rows: Any) -> Any:
    return pandas.DataFrame(rows, index=range(len(rows)))


def _check_frame(made: Any, count: int) -> None:
    if not isinstance(made, pandas.DataFrame):
        raise BrokenContract(f"returned a {type(made).__name__}, and must return a DataFrame")
    if len(made) != count:
        raise BrokenContract(f"returned {len(made)} rows for {count}")


def _rows_of(frame: Any) -> list[Row]:
    """A frame that was sorted is put back in order, so that each result stays with its row. NaN is pandas's null."""
    if set(frame.index) == set(range(len(frame))):
        frame = frame.sort_index()
    return [
        {name: None if isinstance(cell, float) and math.isnan(cell) else cell for name, cell in row.items()}
        for row in frame.to_dict(orient="records")
    ]


@dataclass
class Functions:
    """All that a job's configs call, by the names that they call it."""

    columns: dict[str, Column] = field(default_factory=dict)
    validators: dict[str, Validator] = field(default_factory=dict)
    #: By a column's function, the tool configs that stand beside it.
    tool_aliases: dict[str, list[str]] = field(default_factory=dict)

    def find(self, kind: str, name: str) -> Function:
        return self.columns[name] if kind == "columns" else self.validators[name]

    def describe(self) -> dict[str, Any]:
        columns = {name: column.describe(self.tool_aliases.get(name, [])) for name, column in self.columns.items()}
        validators = {name: _version_of(declaration_of(each.function)) for name, each in self.validators.items()}
        return {"columns": columns, "validators": validators}
