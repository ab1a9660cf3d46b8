"""The options that Fanmill adds to Data Designer's. The engine checks their values."""

from pathlib import Path
from typing import Any, TypedDict

#: As in Data Designer, even with a seed.
DEFAULT_NUM_RECORDS = 10


class JobOptions(TypedDict, total=False):
    #: The seed column that names each row in failures.
    seed_id_column: str | None
    #: On by default.
    capture_terminal_failures: bool
    #: Fixes sampled values and the shuffle.
    random_seed: int | None
    #: `max_total_tokens`, `max_cost_usd`.
    budget: dict[str, float] | None
    #: Answers model calls from the built-in provider, which needs no key.
    simulate: bool


class RunOptions(JobOptions, total=False):
    #: Resumes, and runs the failed rows again.
    retry_failed: bool
    #: An earlier run, whose unchanged cells are not paid for again, and the columns to run anyway.
    reuse_from: Path | str | None
    refresh: list[str]
    #: Sends model calls through the providers' batch APIs.
    batch_api: bool


class CreateOptions(RunOptions, total=False):
    retry_until: dict[str, Any] | None


class PreviewOptions(JobOptions, total=False):
    retry_until: dict[str, Any] | None
