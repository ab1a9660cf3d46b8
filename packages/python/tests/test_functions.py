"""Python that a config holds."""

import asyncio
import contextvars
import datetime
import decimal
import json
import os
import sys
import threading
from pathlib import Path

import data_designer.config as dd
import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel

import fanmill
from model_server import PNG, REFUSAL, prompt_of, text_of
from support import CLI, builder_of, custom, expression, losses, model, run, write

WORDS = {"id": ["a", "b", "c"], "word": ["tide", "knot", "keel"]}
ALL = {"num_records": None, "seed_id_column": "id"}


class Times(BaseModel):
    times: int


def test_columns_by_cell_by_column_and_async_get_the_types_of_their_values(designer):
    def suffixer(suffix):
        @dd.custom_column_generator(required_columns=["word"])
        def add_suffix(row):
            print("What it prints is its own business.\n{")
            os.write(1, b'{"id": 1, "result": null}\n')
            return {**row, f"with_{suffix}": row["word"] + suffix}

        return add_suffix

    @dd.custom_column_generator(required_columns=["with_s"], side_effect_columns=["half", "parts"])
    async def repeat(row, generator_params):
        await asyncio.sleep(0)
        row.update(again=row["with_s"] * generator_params.times, half=2.0, parts={"n": np.int64(2), "of": ("x",)})
        return row

    @dd.custom_column_generator(required_columns=["again"])
    def rank(df):
        df = df.sort_values("again")
        df["rank"] = range(len(df))
        return df

    builder = builder_of(
        custom("with_s", suffixer("s")),
        custom("with_y", suffixer("y")),
        custom("again", repeat, generator_params=Times(times=2)),
        custom("rank", rank, generation_strategy="full_column"),
        expression("said", "{{ with_y }} {{ half }} {{ parts.n + rank }}"),
        seed=WORDS,
    )
    results = designer.create(builder, **ALL)
    frame = results.load_dataset()
    assert frame["again"].tolist() == ["tidestides", "knotsknots", "keelskeels"]
    assert frame["said"].tolist() == ["tidey 2.0 4", "knoty 2.0 3", "keely 2.0 2"]
    types = {name: str(frame[name].dtype.pyarrow_dtype) for name in ("again", "half", "rank")}
    assert types == {"again": "string", "half": "double", "rank": "int64"}
    assert frame["parts"][0] == {"n": 2, "of": ["x"]}
    for path in (results.artifact_storage.final_dataset_path, results.export("all.parquet")):
        assert pd.read_parquet(path)["rank"].tolist() == [2, 1, 0]


def test_a_row_holds_all_that_is_sure_to_be_done_in_pythons_own_types(designer):
    seen = []
    caller = contextvars.ContextVar("caller")
    caller.set("main")

    @fanmill.declare(list[int], version="1")
    @dd.custom_column_generator(required_columns=["second"])
    def look(row):
        seen.append((dict(row), caller.get()))
        return {**row, "look": [1]}

    @dd.custom_column_generator(required_columns=["big"])
    def mixed(row):
        return {**row, "mixed": "text" if row["big"] else {}}

    first = {
        "when": pd.Timestamp("2024-02-29T12:00:00"),
        "day": datetime.date(2024, 2, 29),
        "price": decimal.Decimal("1.50"),
        "blob": b"\x00\xff",
        "whole": 2.0,
        "big": 2**62,
    }
    builder = builder_of(
        dd.SamplerColumnConfig(name="kind", sampler_type="category", params={"values": ["k"]}),
        expression("first", "{{ whole }}"),
        expression("second", "{{ first }}!"),
        expression("apart", "{{ whole }}"),
        custom("look", look),
        custom("mixed", mixed),
        seed=[first, {**first, "big": 0}],
    )
    results = designer.create(builder, num_records=2)
    row, heard = next(entry for entry in seen if entry[0]["big"])
    assert (row, heard) == ({**first, "kind": "k", "first": "2.0", "second": "2.0!"}, "main")
    assert isinstance(row["whole"], float)
    assert pd.read_parquet(results.dataset_path / "parquet-files")["look"][0].tolist() == [1]
    assert results.load_dataset()["mixed"].tolist() == ["text", {}]


def test_each_way_for_a_function_to_fail_loses_its_row_alone(designer):
    ways = {
        "raises": lambda row: row["a private value"],
        "exits": lambda row: sys.exit(1),
        "none": lambda row: None,
        "unset": lambda row: row,
        "object": lambda row: {"made": object()},
        "fine": lambda row: {**row, "made": 1},
    }
    function = dd.custom_column_generator(required_columns=["id"])(lambda row: ways[row["id"]](row))
    function.__name__ = "make"
    results = designer.create(builder_of(custom("made", function), seed={"id": list(ways)}), **ALL)
    assert results.load_dataset()["id"].tolist() == ["fine"]
    line = ways["raises"].__code__.co_firstlineno
    traceback = results.explain("raises").stages[0]["rows"][0]["detail"]["error"]["stack"]
    assert traceback.endswith("KeyError: 'a private value'\n")
    assert "_bridge" not in traceback
    assert "a private value" in str(results.explain(row=0))
    assert {lost.seed_record_id: lost.reason for lost in results.terminal_failures} == {
        "raises": f'the plugin "make" threw an error (KeyError at test_functions.py:{line})',
        "exits": f'the plugin "make" threw an error (SystemExit at test_functions.py:{line + 1})',
        "none": 'the plugin "make" returned a NoneType, and must return the row as a dict',
        "unset": 'the plugin "make" did not set "made"',
        "object": 'the plugin "make" returned a value that no cell can hold',
    }


def test_no_failure_of_a_function_leaves_the_run_waiting(designer):
    async def leave():
        sys.exit(1)

    @dd.custom_column_generator(required_columns=["id"])
    async def make(row):
        if row["id"] == "ring":
            error = ValueError()
            raise error from error
        if row["id"] == "task":
            await asyncio.create_task(leave())
        return {"made": [2.0, "中" * (6_000_000 if row["id"] == "vast" else 1)]}

    results = designer.create(builder_of(custom("made", make), seed={"id": ["ring", "task", "vast", "fine"]}), **ALL)
    assert results.load_dataset()["id"].tolist() == ["fine"]
    assert losses(results) == [(name, "made", "custom_error") for name in ("ring", "task", "vast")]


@pytest.mark.parametrize("is_async", [False, True])
def test_model_calls_are_corrected_counted_and_blamed_by_the_engine(designer, server, is_async):
    def reply(body):
        if prompt_of(body) == "keel":
            return REFUSAL
        return " 4 " if prompt_of(body) == "tide" and len(body["messages"]) > 2 else "four"

    def number(reply):
        if not reply.isdigit():
            raise fanmill.ParserException("Digits, please.")
        return int(reply)

    options = {"parser": number, "system_prompt": "Count.", "max_correction_steps": 1, "purpose": "counting"}

    def keep(row, answer):
        return {**row, "count": answer[0], "turns": [[turn.role, turn.content] for turn in answer[1]]}

    def count(row, generator_params, models):
        return keep(row, models["writer"].generate(row["word"], **options))

    async def count_async(row, generator_params, models):
        return keep(row, await models["writer"].agenerate(prompt=row["word"], **options))

    server.reply = reply
    declared = dd.custom_column_generator(["word"], side_effect_columns=["turns"], model_aliases=["writer"])
    results = designer.create(
        builder_of(custom("count", declared(count_async if is_async else count)), seed=WORDS), **ALL
    )
    (row,) = results.load_dataset().to_dict(orient="records")
    assert row["count"] == 4
    assert [content.strip() for _, content in row["turns"]] == ["Count.", "tide", "four", "Digits, please.", "4"]
    assert losses(results) == [("b", "count", "invalid_output"), ("c", "count", "content_filtered")]
    assert results.usage["writer"]["requests"] == len(server.bodies) == 5


def test_a_function_may_embed_draw_show_images_and_recover_from_a_refusal(designer, server):
    server.reply = lambda body: REFUSAL if text_of(body["messages"][0]) == "rude" else "seen"
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}

    @dd.custom_column_generator(model_aliases=["writer", "embedder", "dall-e-3"])
    def everything(row, generator_params, models):
        with pytest.raises(fanmill.ModelError) as refused:
            models["writer"].generate("rude")
        with pytest.raises(TypeError, match="temperature"):
            models["writer"].generate("hot", temperature=2)
        with pytest.raises(TypeError, match="generation_type"):
            models["embedder"].generate("talk")
        made = {
            "refused": refused.value.kind,
            "vectors": models["embedder"].generate_text_embeddings(["abc"]),
            "images": models["dall-e-3"].generate_image("a keel"),
            "said": models["writer"].generate("look", multi_modal_context=[picture])[0],
        }
        return {**row, "made": made}

    models = [model("embedder", dd.EmbeddingInferenceParams()), model("dall-e-3", dd.ImageInferenceParams())]
    preview = designer.preview(builder_of(custom("made", everything), seed=WORDS, models=models), num_records=1)
    made = {"refused": "content_filtered", "vectors": [[3.0, 0.5]], "images": [PNG], "said": "seen"}
    assert preview.dataset["made"].tolist() == [made]
    assert server.bodies[-1]["messages"][0]["content"][0] == picture


def test_a_function_may_offer_its_model_tools(server, tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "lookup", "arguments": '{"term": "keel"}'}}
    asks = {"message": {"role": "assistant", "content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}
    server.reply = lambda body: text_of(body["messages"][-1]) if len(body["messages"]) > 1 else asks

    @dd.custom_column_generator(model_aliases=["writer"])
    def look_up(row, generator_params, models):
        return {**row, "said": models["writer"].generate("Look it up.", tool_alias="glossary")[0]}

    program = Path(__file__).parents[3] / "test/support/mcp-server.mjs"
    designer = fanmill.DataDesigner(
        tmp_path,
        model_providers=[dd.ModelProvider(name="local", endpoint=server.url)],
        mcp_providers=[dd.LocalStdioMCPProvider(name="words", command="node", args=[str(program)])],
    )
    builder = builder_of(custom("said", look_up), seed=WORDS)
    builder.add_tool_config(dd.ToolConfig(tool_alias="glossary", providers=["words"]))
    assert designer.preview(builder, num_records=1).dataset["said"].tolist() == ["keel is known"]


def test_blocking_functions_fill_a_models_limit(designer, server):
    together = threading.Barrier(40, timeout=60)
    server.reply = lambda body: str(together.wait())

    @dd.custom_column_generator(model_aliases=["wide"])
    def ask(row, generator_params, models):
        return {**row, "turn": models["wide"].generate("go")[0]}

    wide = model("wide", dd.ChatCompletionInferenceParams(max_parallel_requests=40))
    results = designer.create(builder_of(custom("turn", ask), seed=WORDS, models=[wide]), num_records=40)
    assert results.load_dataset()["turn"].nunique() == 40


def test_a_stop_of_the_run_is_never_taken_for_a_fallback(designer, server):
    @dd.custom_column_generator(["word"], model_aliases=["writer"])
    def careless(row, generator_params, models):
        try:
            said = models["writer"].generate(row["word"])[0]
        except BaseException:
            said = "fallback"
        return {**row, "said": said}

    builder = builder_of(custom("said", careless), seed=WORDS)
    echo, server.reply = server.reply, lambda body: 401
    with pytest.raises(fanmill.RunStoppedError) as raised:
        designer.create(builder, **ALL)
    assert raised.value.code == "auth"
    server.reply = echo
    resumed = designer.create(builder, resume=dd.ResumeMode.ALWAYS, **ALL)
    assert resumed.load_dataset()["said"].tolist() == ["re: tide", "re: knot", "re: keel"]


def test_a_validator_takes_and_gives_frames(designer):
    def starts_with_k(df):
        if "keel" in df["word"].tolist():
            raise ValueError("no keels")
        return pd.DataFrame({"is_valid": df["word"].str.startswith("k"), "length": df["word"].str.len()})

    check = dd.ValidationColumnConfig(
        name="check",
        target_columns=["word"],
        validator_type="local_callable",
        validator_params=dd.LocalCallableValidatorParams(validation_function=starts_with_k),
        batch_size=1,
    )
    results = designer.create(builder_of(check, seed=WORDS), **ALL)
    assert results.load_dataset()["check"].tolist() == [{"is_valid": valid, "length": 4} for valid in (False, True)]
    assert losses(results) == [("c", "check", "validator_error")]


def test_a_seed_reader_applies_the_selection_itself(tmp_path):
    class Halves:
        """Two rows for each of four files."""

        def get_seed_type(self):
            return "directory"

        def attach(self, source, secret_resolver):
            self.path = source.path

        def get_seed_dataset_size(self):
            return 4

        def create_batch_reader(self, *, batch_size, index_range, shuffle):
            self.files = iter(range(index_range.start, index_range.end + 1))
            return self

        def read_next_batch(self):
            self.file = next(self.files)
            return self

        def to_pandas(self):
            return pd.DataFrame({"file": self.file, "half": [0, 1]})

    builder = builder_of(expression("name", "{{ file }}.{{ half }}"))
    second_half = dd.PartitionBlock(index=1, num_partitions=2)
    builder.with_seed_dataset(dd.DirectorySeedSource(path=str(tmp_path)), selection_strategy=second_half)
    results = fanmill.DataDesigner(tmp_path, seed_readers=[Halves()]).create(builder, num_records=None)
    assert results.load_dataset()["name"].tolist() == ["2.0", "2.1", "3.0", "3.1"]


PLUGIN_FILE = """
    import data_designer.config as dd
    from pydantic import BaseModel

    print("loading")

    class Times(BaseModel):
        times: int

    @dd.custom_column_generator(["word"], model_aliases=["writer"])
    def repeat(row, generator_params: Times, models):
        print("working")
        return {**row, "again": models["writer"].generate(row["word"])[0] * generator_params.times}

    def is_short(df):
        return df.assign(is_valid=df["word"] < "l")[["is_valid"]]
"""


def test_the_command_line_runs_a_python_file_for_a_saved_config(designer, server, tmp_path):
    write(tmp_path / "mine.py", PLUGIN_FILE)
    write(tmp_path / "providers.json", json.dumps([{"name": "local", "endpoint": server.url}]))
    validator = {"validator_type": "local_callable", "validator_params": {"validation_function": "is_short"}}
    columns = [
        {"name": "again", "column_type": "custom", "generator_function": "repeat", "generator_params": {"times": 2}},
        {"name": "check", "column_type": "validation", "target_columns": ["word"], **validator},
    ]
    seed = {"source": {"seed_type": "df", "df": [{"word": "tide"}]}}
    config = {"columns": columns, "seed_config": seed, "model_configs": [model("writer").model_dump(mode="json")]}
    write(tmp_path / "config.json", json.dumps(config))

    done = run(*CLI, "preview", "config.json", "--plugin", "mine.py", "--providers", "providers.json", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["records"] == [
        {"word": "tide", "again": "re: tidere: tide", "check": {"is_valid": False}}
    ]
    assert "loading\nworking" in done.stderr

    write(tmp_path / "broken.py", "import no_such_module")
    done = run(*CLI, "validate", "config.json", "--plugin", "broken.py")
    assert done.returncode == 2
    assert 'broken.py", line 1' in done.stderr


INSTALLED = """
    from typing import Literal

    from data_designer.config.base import SingleColumnConfig
    from data_designer.plugins.plugin import Plugin, PluginType

    class EchoConfig(SingleColumnConfig):
        column_type: Literal["echo"] = "echo"
        model_alias: str

        @property
        def required_columns(self):
            return ["word"]

        @property
        def side_effect_columns(self):
            return []

    class Echo:
        can_generate_from_scratch = False

        def __init__(self, config, resource_provider):
            self.config = config
            self.model = resource_provider.model_registry.get_model(model_alias=config.model_alias)

        def get_generation_strategy(self):
            return "cell_by_cell"

        async def agenerate(self, row):
            return {**row, self.config.name: (await self.model.agenerate(row["word"]))[0]}

    plugin = Plugin(
        config_qualified_name="echo.EchoConfig",
        impl_qualified_name="echo.Echo",
        plugin_type=PluginType.COLUMN_GENERATOR,
    )
"""


def test_an_installed_column_plugin_runs_with_its_models(server, tmp_path):
    write(tmp_path / "echo.py", INSTALLED)
    write(tmp_path / "echo-1.dist-info/METADATA", "Name: echo\nVersion: 1\n")
    write(tmp_path / "echo-1.dist-info/entry_points.txt", "[data_designer.plugins]\necho = echo:plugin\n")
    program = f"""
        import sys
        sys.path.append({os.path.dirname(__file__)!r})
        import data_designer.config as dd
        from fanmill import DataDesigner
        from echo import EchoConfig
        from support import builder_of

        designer = DataDesigner(model_providers=[dd.ModelProvider(name="local", endpoint={server.url!r})])
        designer.set_run_config(dd.RunConfig(max_in_flight_tasks=1))
        builder = builder_of(EchoConfig(name="said", model_alias="writer"), seed={WORDS})
        results = designer.create(builder, num_records=3)
        print(results.load_dataset()["said"].tolist(), results.load_analysis().column_types)
    """
    done = run(write(tmp_path / "program.py", program), cwd=tmp_path)
    assert done.stdout == "['re: tide', 're: knot', 're: keel'] ['echo']\n", done.stderr
