import subprocess
import sys
import textwrap
import time

import data_designer.config as dd
import pandas as pd


def model(alias, parameters=None):
    parameters = parameters or dd.ChatCompletionInferenceParams()
    return dd.ModelConfig(
        alias=alias, model=alias, provider="local", inference_parameters=parameters, skip_health_check=True
    )


def builder_of(*columns, seed=None, models=()):
    builder = dd.DataDesignerConfigBuilder(model_configs=[model("writer"), *models])
    if seed is not None:
        builder.with_seed_dataset(dd.DataFrameSeedSource(df=pd.DataFrame(seed)))
    for column in columns:
        builder.add_column(column)
    return builder


def custom(name, function, **fields):
    return dd.CustomColumnConfig(name=name, generator_function=function, **fields)


def text(name, prompt):
    return dd.LLMTextColumnConfig(name=name, prompt=prompt, model_alias="writer")


def expression(name, expr, dtype="str"):
    return dd.ExpressionColumnConfig(name=name, expr=expr, dtype=dtype)


def losses(results):
    return [(lost.seed_record_id, lost.column, lost.failure_kind) for lost in results.terminal_failures]


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def start(*args, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, args)], **(pipes | options))


def run(*args, **options):
    process = start(*args, **options)
    stdout, stderr = process.communicate(timeout=120)
    return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)


#: Python's arguments for the `fanmill` command that the package installs.
CLI = ("-c", "import fanmill_engine; fanmill_engine.main()")


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
