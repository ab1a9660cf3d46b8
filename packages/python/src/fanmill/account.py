"""What became of a run's rows."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Counts:
    """`requested` is the sum of the others."""

    requested: int
    produced: int
    failed: int
    rejected: int
    filtered: int
    cancelled: int


@dataclass(frozen=True)
class TerminalFailure:
    """A row that was lost for good. `column` is the one that failed, not one that waited for it."""

    seed_row_index: int
    source_row_index: int | None
    seed_record_id: Any
    column: str | None
    failure_kind: str
    reason: str
    stage: str | None = None
    path: list[int] | None = None
    group_key: Any = None

    @classmethod
    def of(cls, record: dict[str, Any]) -> "TerminalFailure":
        return cls(**{field.name: record[field.name] for field in fields(cls) if field.name in record})


@dataclass(frozen=True, repr=False)
class Explanation:
    """What became of one record in every stage. It prints as `fanmill explain` does, and may quote rows and replies."""

    seed_record_id: Any
    source_row_index: int | None
    stages: list[dict[str, Any]]
    text: str

    def __repr__(self) -> str:
        return self.text


class Account:
    """The engine's result, and its most used parts as attributes."""

    def __init__(self, result: dict[str, Any]) -> None:
        self.result = result
        self.status: str = result["status"]
        self.counts = Counts(**result["counts"])
        self.early_shutdown: bool = result["early_shutdown"]
        self.usage: dict[str, dict[str, Any]] = result["usage"]
        captured = result["terminal_failures"]
        #: The rows that this call lost. None under `capture_terminal_failures=False`.
        self.terminal_failures = None if captured is None else [TerminalFailure.of(record) for record in captured]
