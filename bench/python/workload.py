"""One workload on one engine, as a user's program: python workload.py ENGINE WORKLOAD ROWS FOLDER SERVER"""

import importlib
import sys
from pathlib import Path

import data_designer.config as dd


@dd.custom_column_generator(required_columns=["name", "amount"])
def label(row):
    row["label"] = f"{row['name'].title()} owes {row['amount']:.2f}"
    return row


def custom_column():
    builder = dd.DataDesignerConfigBuilder()
    builder.add_column(dd.SamplerColumnConfig(name="name", sampler_type="category", params={"values": ["ada", "bo"]}))
    builder.add_column(dd.SamplerColumnConfig(name="amount", sampler_type="uniform", params={"low": 0, "high": 99}))
    builder.add_column(dd.CustomColumnConfig(name="label", generator_function=label))
    return builder


def w2():
    return dd.DataDesignerConfigBuilder.from_config(Path(__file__).parents[1] / "workloads/w2.json")


engine, workload, rows, folder, server = sys.argv[1:]
providers = [dd.ModelProvider(name="mock", endpoint=f"{server}/none/v1")]
designer = importlib.import_module(engine).DataDesigner(folder, model_providers=providers)
designer.set_run_config(dd.RunConfig(otel_metrics_port=None))
results = designer.create({"w2": w2, "custom": custom_column}[workload](), num_records=int(rows))
assert len(results.load_dataset()) == int(rows)
