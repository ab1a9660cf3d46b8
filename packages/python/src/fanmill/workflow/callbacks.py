"""What each stage's `on_success` last returned, kept in the run's folder so that a resume need not call it again."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fanmill.storage import ArtifactStorage
from fanmill.workflow.stage import OnSuccess, Stage


class Callbacks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / "callbacks.json"

    def output_of(self, stage: Stage, on_success: OnSuccess, rows: int) -> Path:
        """`rows` is the size of the stage's own output, which a retry of its failures may have changed."""
        records = self._read()
        record = records.get(stage.name, {})
        seen = {"version": stage.on_success_version, "rows": rows}
        if stage.on_success_version is not None and record.get("seen") == seen:
            known = self._folder / str(record["path"])
            if known.exists():
                return known
        path = Path(on_success(ArtifactStorage(self._folder / "stages" / stage.name).typed_base_path())).resolve()
        inside = path.relative_to(self._folder) if path.is_relative_to(self._folder) else path
        self._write(records | {stage.name: {"seen": seen, "path": str(inside)}})
        return path

    def forget(self, stages: Iterable[Stage]) -> None:
        if records := self._read():
            names = {stage.name for stage in stages}
            self._write({name: record for name, record in records.items() if name not in names})

    def _read(self) -> dict[str, Any]:
        return json.loads(self._file.read_bytes()) if self._file.exists() else {}

    def _write(self, records: dict[str, Any]) -> None:
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(records, indent=2))
        draft.replace(self._file)
