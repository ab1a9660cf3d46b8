"""The engine's profile of a data set, as the object that Data Designer's reports are made from."""

from typing import Any

from data_designer.config.analysis.column_statistics import MissingValue
from data_designer.config.analysis.dataset_profiler import DatasetProfilerResults
from data_designer.config.config_builder import DataDesignerConfigBuilder

from fanmill._bridge.installed import is_installed


def analysis_of(
    profile: dict[str, Any], builder: DataDesignerConfigBuilder, *, produced: int, requested: int
) -> DatasetProfilerResults:
    columns = builder.get_column_configs()
    # To the engine, an installed plugin's column is a custom one.
    plugin_types = {column.name: column.column_type for column in columns if is_installed(column.column_type)}
    statistics = [
        {**_with_missing_values(entry), "column_type": plugin_types.get(entry["column_name"], entry["column_type"])}
        for entry in profile["column_statistics"]
    ]
    return DatasetProfilerResults.model_validate(
        {
            "num_records": produced,
            "target_num_records": requested,
            "column_statistics": statistics,
            "side_effect_column_names": [name for column in columns for name in column.side_effect_columns],
            "column_profiles": [_judge_profile(entry) for entry in profile["column_profiles"]] or None,
        }
    )


def _with_missing_values(entry: dict[str, Any]) -> dict[str, Any]:
    missing = MissingValue.CALCULATION_FAILED
    return {key: missing if value == missing.value and key != "column_name" else value for key, value in entry.items()}


def _judge_profile(entry: dict[str, Any]) -> dict[str, Any]:
    """The engine keeps the scores' distributions, and not every score again."""
    return {**entry, "score_distributions": {"scores": {}, "reasoning": {}, **entry["score_distributions"]}}
