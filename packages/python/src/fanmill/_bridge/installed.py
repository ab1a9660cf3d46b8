"""Column plugins that are installed for Data Designer. They subclass its engine's generators, so they need it too."""

import contextvars
import threading
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from data_designer.config.models import ModelConfig
from data_designer.plugins.registry import PluginRegistry

from fanmill._bridge.functions import Column, Models
from fanmill._bridge.models import Model
from fanmill._bridge.values import Row
from fanmill.declarations import declaration_of

_cell_models: contextvars.ContextVar[Models] = contextvars.ContextVar("fanmill_models")


class _ModelRegistry:
    """What a generator asks of Data Designer's model registry."""

    def __init__(self, model_configs: Sequence[ModelConfig]) -> None:
        self._configs = {config.alias: config for config in model_configs}

    def get_model(self, *, model_alias: str) -> Model:
        models = _cell_models.get({})
        if model_alias not in models:
            raise KeyError(f"{model_alias!r} is not among the aliases that the column's get_model_aliases() gives")
        return models[model_alias]

    def get_model_config(self, *, model_alias: str) -> ModelConfig:
        return self._configs.get(model_alias) or ModelConfig(**self.get_model(model_alias=model_alias).config)

    def get_model_provider(self, *, model_alias: str) -> SimpleNamespace:
        return SimpleNamespace(name=self.get_model_config(model_alias=model_alias).provider)


class _Resources(SimpleNamespace):
    """Stands for Data Designer's `ResourceProvider`."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Fanmill gives a column plugin its model_registry and run_config, and no {name}")


def is_installed(type_name: str) -> bool:
    return PluginRegistry().plugin_exists(type_name)


def installed_column(config: Any, model_configs: Sequence[ModelConfig], run_config: Any) -> Column:
    generator_class: Any = PluginRegistry().get_plugin(config.column_type).impl_cls
    resources = _Resources(model_registry=_ModelRegistry(model_configs), run_config=run_config)
    # The base class's `agenerate` only puts `generate` on a thread.
    owner = next(kind for kind in generator_class.__mro__ if "agenerate" in vars(kind))
    is_async = not owner.__module__.startswith("data_designer.engine.")
    made: list[Any] = []
    lock = threading.Lock()

    def generate(data: Any, _params: Row, models: Models) -> Any:
        _cell_models.set(models)
        with lock:
            # Made at the first cell, since it may ask for its models as it starts.
            if not made:
                made.append(generator_class(config=config, resource_provider=resources))
        generator = made[0]
        if generator.can_generate_from_scratch:
            make = generator.agenerate_from_scratch if is_async else generator.generate_from_scratch
            return make(len(data))
        return generator.agenerate(data) if is_async else generator.generate(data)

    # It is static in Data Designer's base classes, but a plugin may choose by its config.
    unstarted = generator_class.__new__(generator_class)
    unstarted._config = config
    return Column(
        generate,
        by_cell=unstarted.get_generation_strategy() == "cell_by_cell",
        is_async=is_async,
        required_columns=list(config.required_columns),
        side_effect_columns=list(config.side_effect_columns),
        model_aliases=list(config.get_model_aliases()),
        declaration=declaration_of(generator_class),
    )
