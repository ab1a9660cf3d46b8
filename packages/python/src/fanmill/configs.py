"""Turns a builder's config into the engine's document, and gathers the Python functions that it names."""

from collections.abc import Container
from typing import Any

from data_designer.config.config_builder import DataDesignerConfigBuilder
from data_designer.config.run_config import RunConfig
from pydantic_core import to_jsonable_python

from fanmill._bridge.functions import Column, Functions, Validator, custom_column
from fanmill._bridge.installed import installed_column, is_installed
from fanmill.errors import InvalidJobError, Problem
from fanmill.seeds import Seeds

_COMMON_FIELDS = {"name", "drop", "skip", "propagate_skip"}


class Configs:
    """The configs of one job."""

    def __init__(self, seeds: Seeds, run_config: RunConfig) -> None:
        self.functions = Functions()
        #: Where the job holds Python, and what it is there.
        self.python_uses: list[Problem] = []
        #: The names of the model and MCP providers that the configs name.
        self.providers: set[str] = set()
        self._seeds = seeds
        self._run_config = run_config

    def document_of(self, builder: DataDesignerConfigBuilder, path: str, *, reads_seed: bool = True) -> dict[str, Any]:
        config = builder.build()
        document = config.model_dump(mode="json", exclude={"columns", "seed_config", "processors"})
        document["columns"] = [
            self._column_of(column, builder, f"{path}.columns[{index}]") for index, column in enumerate(config.columns)
        ]
        document["processors"] = self.processors_of(config.processors or [], f"{path}.processors")
        if config.seed_config and reads_seed:
            document["seed_config"] = self._seeds.document_of(config.seed_config, f"{path}.seed_config")
        self.providers.update(model.provider for model in builder.model_configs if model.provider)
        self.providers.update(name for tools in builder.tool_configs for name in tools.providers)
        return document

    def processors_of(self, processors: list[Any], path: str) -> list[dict[str, Any]]:
        for index, processor in enumerate(processors):
            if is_installed(processor.processor_type):
                message = (
                    f'the processor plugin "{processor.processor_type}" can\'t run here, since it does not declare '
                    "the columns that it makes. Do its work in a custom column, or in a stage's on_success."
                )
                raise InvalidJobError(Problem(f"{path}[{index}]", message))
        return [processor.model_dump(mode="json") for processor in processors]

    def _column_of(self, config: Any, builder: DataDesignerConfigBuilder, path: str) -> dict[str, Any]:
        if config.column_type == "custom":
            function, params = config.generator_function, config.generator_params
            column = custom_column(function, lambda _saved: params)
            document = self._register(column, _name_of(function), config, builder, path)
            return document | {"generation_strategy": config.generation_strategy, "generator_params": _saved(params)}
        if is_installed(config.column_type):
            column = installed_column(config, builder.model_configs, self._run_config)
            document = self._register(column, config.column_type, config, builder, path)
            return document | {"generator_params": _saved(config, exclude=_COMMON_FIELDS)}
        if config.column_type == "validation" and config.validator_type == "local_callable":
            return self._validation_of(config, path)
        document = dict(config.model_dump(mode="json"))
        if config.column_type == "llm-judge":
            # JSON makes text of the keys.
            for score, dumped in zip(config.scores, document["scores"], strict=True):
                if score.options and all(isinstance(key, int) for key in score.options):
                    dumped["dtype"] = "int"
        return document

    def _register(
        self, column: Column, wanted: str, config: Any, builder: DataDesignerConfigBuilder, path: str
    ) -> dict[str, Any]:
        name = _free_name(wanted, config.name, self.functions.columns)
        # Data Designer lets a column list itself among its side effects.
        column.side_effect_columns = [output for output in column.side_effect_columns if output != config.name]
        self.functions.columns[name] = column
        self.functions.tool_aliases[name] = [tools.tool_alias for tools in builder.tool_configs]
        self.python_uses.append(Problem(path, f'column "{config.name}" calls the Python function "{wanted}"'))
        common = config.model_dump(mode="json", include=_COMMON_FIELDS)
        return {**common, "column_type": "custom", "generator_function": name}

    def _validation_of(self, config: Any, path: str) -> dict[str, Any]:
        function = config.validator_params.validation_function
        name = _free_name(_name_of(function), config.name, self.functions.validators)
        self.functions.validators[name] = Validator(function)
        self.python_uses.append(
            Problem(path, f'column "{config.name}" calls the Python function "{_name_of(function)}"')
        )
        document = dict(config.model_dump(mode="json", exclude={"validator_params": {"validation_function"}}))
        document["validator_params"]["validation_function"] = name
        return document


def _name_of(function: Any) -> str:
    """As in a saved config, but never a `repr`, whose address would make a resume look like another job."""
    return str(getattr(function, "__name__", type(function).__name__))


def _free_name(wanted: str, column: str, taken: Container[str]) -> str:
    """Closures of one factory share a name, and each column has its own."""
    name = wanted
    while name in taken:
        name = f"{name}:{column}"
    return name


def _saved(params: Any, exclude: set[str] | None = None) -> Any:
    """The function gets the object itself. This copy is for telling whether a resumed job has changed."""
    if params is None:
        return None
    dumped = params.model_dump(exclude=exclude)
    return to_jsonable_python(_in_order(dumped), bytes_mode="base64", fallback=lambda value: type(value).__name__)


def _in_order(value: Any) -> Any:
    """A set's order differs from one process to the next."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, dict):
        return {key: _in_order(item) for key, item in value.items()}
    return [_in_order(item) for item in value] if isinstance(value, list | tuple) else value
