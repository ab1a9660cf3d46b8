"""The class that stands in for Data Designer's own."""

from __future__ import annotations

import asyncio
import contextvars
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_designer.config import config_builder as builder_module
from data_designer.config import default_model_settings
from data_designer.config.config_builder import DataDesignerConfigBuilder
from data_designer.config.models import ModelConfig, ModelProvider
from data_designer.config.run_config import ResumeMode, RunConfig
from data_designer.config.utils.info import InterfaceInfo

from fanmill.account import TerminalFailure
from fanmill.errors import FanmillError, InvalidJobError, Problem
from fanmill.jobs import Settings, local_folder, new_job
from fanmill.options import DEFAULT_NUM_RECORDS, CreateOptions, PreviewOptions
from fanmill.place import Local, Remote, SecretResolver
from fanmill.results import DatasetCreationResults, PreviewResults, StoredRun
from fanmill.screen import configure_logging
from fanmill.tables import Table
from fanmill.workflow import CompositeWorkflow

if TYPE_CHECKING:
    from typing_extensions import Unpack

_PASSING_FAULTS = ("provider_outage", "throttled", "timeout", "network_error")

# A builder with no models of its own takes the default ones only if it can import NVIDIA's engine. Here is an engine.
vars(builder_module)["can_run_data_designer_locally"] = lambda: True


class DataDesigner:
    """Runs configs that were built with `data_designer.config`.

    Args:
        artifact_path: The folder that holds the runs. By default `artifacts`.
        model_providers: By default those of Data Designer's home folder.
        secret_resolver: Turns an `api_key` into the key. By default it is an environment variable, or the key itself.
        seed_readers: Readers that take the place of the engine's own for their seed types.
        managed_assets_path: The folder whose `datasets` the `person` sampler reads.
        person_reader: Not supported.
        mcp_providers: By default those of Data Designer's home folder.
        auto_configure_logging: Shows progress and summaries, which go to the logger `fanmill` at level INFO.
        seed_id_column: For calls that name none, such as those that a library makes.
        remote: A deployment to run on, in place of this machine. It has providers of its own.
    """

    def __init__(
        self,
        artifact_path: Path | str | None = None,
        *,
        model_providers: Sequence[ModelProvider] | None = None,
        secret_resolver: SecretResolver | None = None,
        seed_readers: Sequence[Any] | None = None,
        managed_assets_path: Path | str | None = None,
        person_reader: None = None,
        mcp_providers: Sequence[Any] | None = None,
        auto_configure_logging: bool = True,
        seed_id_column: str | None = None,
        remote: Remote | str | None = None,
    ) -> None:
        if person_reader is not None:
            message = "is not supported. Put each locale's Parquet file in managed_assets_path/datasets."
            raise InvalidJobError(Problem("person_reader", message))
        assets = local_folder(managed_assets_path) if managed_assets_path else None
        local = Local(model_providers, mcp_providers, assets, secret_resolver)
        if remote and (given := [name for name, value in vars(local).items() if value]):
            raise InvalidJobError(*(Problem(name, "can't be given with remote, which has its own") for name in given))
        if auto_configure_logging:
            configure_logging()
        default_model_settings.resolve_seed_default_model_settings()
        self._artifact_path = local_folder(artifact_path or "artifacts")
        self._model_providers = model_providers
        self._settings = Settings(
            place=Remote(remote) if isinstance(remote, str) else remote or local,
            seed_readers=seed_readers or [],
            defaults={"capture_terminal_failures": True, "seed_id_column": seed_id_column},
        )

    @property
    def artifact_path(self) -> Path:
        return self._artifact_path

    @property
    def run_config(self) -> RunConfig:
        return self._settings.run_config

    @property
    def terminal_failures(self) -> list[TerminalFailure]:
        """The rows lost by all calls so far, for when a library makes the calls and keeps their results."""
        return self._settings.terminal_failures

    @property
    def info(self) -> InterfaceInfo:
        return InterfaceInfo(model_providers=list(self._model_providers or self.get_default_model_providers()))

    def set_run_config(self, run_config: RunConfig) -> None:
        """Only the fields that were set count. The plan chooses the rest."""
        self._settings.run_config = run_config

    def get_default_model_configs(self) -> list[ModelConfig]:
        return default_model_settings.get_default_model_configs()

    def get_default_model_providers(self) -> list[ModelProvider]:
        return default_model_settings.get_default_providers()

    def create(
        self,
        config_builder: DataDesignerConfigBuilder,
        *,
        num_records: int | None = DEFAULT_NUM_RECORDS,
        dataset_name: str = "dataset",
        resume: ResumeMode = ResumeMode.NEVER,
        artifact_path: Path | str | None = None,
        on_batch_complete: Callable[[Path], None] | None = None,
        **options: Unpack[CreateOptions],
    ) -> DatasetCreationResults:
        """Runs a config to its end, in `<artifact_path>/<dataset_name>`. `num_records=None` takes the whole seed.

        Raises:
            InvalidJobError: Before anything is spent.
            RunError: If there is no row to return.
            RunInterrupted: On Ctrl-C, once the work in flight is saved.
        """
        parent = local_folder(artifact_path) if artifact_path else self._artifact_path
        fields = {"num_records": num_records, "dataset_name": dataset_name, "resume": resume, **options}
        announce = on_batch_complete and _BatchAnnouncer(on_batch_complete, parent / dataset_name)
        with new_job(self._settings) as job:
            fields |= {"config": job.configs.document_of(config_builder, "config"), "artifact_path": parent}
            described = job.send("create", fields, watch=announce, cancel=_cancel.get())
            run = StoredRun(job.place(), described["location"])
        folder = run.folder(parent / dataset_name)
        if announce:
            announce(str(folder))
        return DatasetCreationResults(described, folder, run, config_builder)

    async def acreate(self, config_builder: DataDesignerConfigBuilder, **options: Any) -> DatasetCreationResults:
        """`create`, without blocking the event loop. Cancelling it stops the run as Ctrl-C does."""
        cancel = threading.Event()

        def create() -> DatasetCreationResults:
            _cancel.set(cancel)
            return self.create(config_builder, **options)

        # Not a task, which would take the `RunInterrupted` for Ctrl-C and end the caller's loop.
        running = asyncio.get_running_loop().run_in_executor(None, contextvars.copy_context().run, create)
        try:
            await asyncio.wait([running])
        except asyncio.CancelledError:
            cancel.set()
            running.add_done_callback(lambda done: done.exception())
            await asyncio.wait([running])
            raise
        return running.result()

    def preview(
        self,
        config_builder: DataDesignerConfigBuilder,
        *,
        num_records: int = DEFAULT_NUM_RECORDS,
        **options: Unpack[PreviewOptions],
    ) -> PreviewResults:
        """Runs a few rows in memory. It raises as `create` does."""
        with new_job(self._settings) as job:
            config = job.configs.document_of(config_builder, "config")
            described = job.send("preview", {"config": config, "num_records": num_records, **options})
            return PreviewResults(described, job.scratch, config_builder)

    def compose_workflow(self, *, name: str) -> CompositeWorkflow:
        """A workflow of stages, each seeded by the one before, that runs in `<artifact_path>/<name>`."""
        return CompositeWorkflow(name, self._artifact_path, self._settings)

    def validate(self, config_builder: DataDesignerConfigBuilder, **options: Unpack[PreviewOptions]) -> None:
        """Checks a config and its seed without calling a model. An `InvalidJobError` lists every problem."""
        self._check("validate", config_builder, options)

    def check_models(
        self, config_builder: DataDesignerConfigBuilder, *, max_attempts: int = 1, retry_backoff_seconds: float = 0
    ) -> None:
        """Sends one small request to each model that the config uses. Each attempt rides out brief faults."""
        for attempt in itertools.count(1):
            try:
                return self._check("check_models", config_builder, {})
            except FanmillError as error:
                if attempt >= max_attempts or error.code not in _PASSING_FAULTS:
                    raise
            time.sleep(attempt * retry_backoff_seconds)

    def _check(self, method: str, config_builder: DataDesignerConfigBuilder, options: PreviewOptions) -> None:
        with new_job(self._settings) as job:
            job.send(method, {"config": job.configs.document_of(config_builder, "config"), **options})


_cancel: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("fanmill_cancel", default=None)


class _BatchAnnouncer:
    """Hands over each file that the run publishes, once."""

    def __init__(self, callback: Callable[[Path], None], folder: Path) -> None:
        self._callback = callback
        self._seen = set(Table(folder / "parquet-files").files)

    def __call__(self, location: str) -> None:
        for file in Table(Path(location) / "parquet-files").files:
            if file not in self._seen:
                self._seen.add(file)
                self._callback(file)
