"""One stage, as it was added."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_designer.config.config_builder import DataDesignerConfigBuilder

from fanmill.configs import Configs
from fanmill.errors import Problem
from fanmill.options import DEFAULT_NUM_RECORDS

#: Gets a finished stage's folder, and gives the Parquet file or folder that the next stage is to read.
OnSuccess = Callable[[Path], Path | str]


@dataclass(frozen=True)
class Stage:
    name: str
    builder: DataDesignerConfigBuilder
    on_success: OnSuccess | None
    on_success_version: str | None
    output_processors: Sequence[Any]
    #: The rest, as the job spells it.
    fields: Mapping[str, Any]

    @property
    def output_folder(self) -> str:
        kind, _, processor = self.fields["output"].partition(":")
        return "parquet-files" if kind == "final" else f"processors-files/{processor}"

    def document(self, configs: Configs, index: int) -> dict[str, Any]:
        path = f"stages[{index}]"
        if self.on_success:
            configs.python_uses.append(Problem(f"{path}.on_success", f'stage "{self.name}" has a Python callback'))
        return {
            **self.fields,
            "name": self.name,
            "num_records": self.fields["num_records"] or (None if index else DEFAULT_NUM_RECORDS),
            "config": configs.document_of(self.builder, f"{path}.config", reads_seed=index == 0),
            "output_processors": configs.processors_of(list(self.output_processors), f"{path}.output_processors"),
        }
