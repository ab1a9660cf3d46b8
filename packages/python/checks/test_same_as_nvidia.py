"""One config on both engines."""

import re
from collections import Counter

import data_designer.config as dd
import pandas as pd
import pyarrow as pa
import pytest
from data_designer.engine.models.recipes.response_recipes import PydanticResponseRecipe
from data_designer.engine.resources.seed_reader import FileSystemSeedReader
from data_designer.interface import DataDesigner as Nvidia
from pydantic import BaseModel

from fanmill import DataDesigner as Fanmill
from model_server import text_of
from support import builder_of, custom, expression, model, text, write

SEED = {"town": ["Holtsville", "Crownpoint", "Zürich"], "people": [19714, 2900, 421878], "share": [0.5, 2.0, 1.25]}


class Guide(BaseModel):
    title: str
    stars: int
    tags: list[str]


@dd.custom_column_generator(required_columns=["guide", "verdict", "motto"], side_effect_columns=["facts"])
def summarize(row):
    facts = {"people": row["people"], "share": row["share"], "is_warm": row["verdict"]["tone"]["score"] > 1}
    return {**row, "summary": f"{row['guide']['title']} {row['motto']} {row['kind']}", "facts": facts}


@dd.custom_column_generator(required_columns=["summary"], model_aliases=["writer"])
async def rewrite(row, generator_params, models):
    recipe = PydanticResponseRecipe(Guide)
    prompt = recipe.apply_recipe_to_user_prompt(f"Rewrite: {row['summary']}")
    guide, messages = await models["writer"].agenerate(prompt, parser=recipe.parse, system_prompt="Be brief.")
    return {**row, "rewritten": [guide.title, *(message.role for message in messages)]}


@dd.custom_column_generator(required_columns=["people"])
def thousands(df):
    return df.assign(thousands=df["people"] // 1000)


def is_large(df):
    return pd.DataFrame({"is_valid": df["people"] > 10_000, "people": df["people"]})


def everything():
    asked = {"prompt": "{{ town }} has {{ people }} people, {{ share }} of {{ kind }}.", "model_alias": "writer"}
    score = dd.Score(name="tone", description="Tone", options={1: "flat", 2: "warm"})
    return builder_of(
        dd.SamplerColumnConfig(name="kind", sampler_type="category", params={"values": ["port"]}),
        dd.SamplerColumnConfig(name="id", sampler_type="uuid", params={}),
        dd.SamplerColumnConfig(name="age", sampler_type="uniform", params={"low": 1, "high": 9}, convert_to="int"),
        dd.SamplerColumnConfig(name="size", sampler_type="gaussian", params={"mean": 1, "stddev": 1}),
        dd.LLMTextColumnConfig(name="motto", system_prompt="You are in {{ town }}.", **asked),
        dd.LLMStructuredColumnConfig(name="guide", output_format=Guide, **asked),
        dd.LLMCodeColumnConfig(name="query", code_lang="python", **asked),
        dd.LLMJudgeColumnConfig(name="verdict", scores=[score], **asked),
        dd.EmbeddingColumnConfig(name="vector", target_column="town", model_alias="embedder"),
        expression("twice", "{{ people * 2 }}", "int"),
        custom("summary", summarize),
        custom("rewritten", rewrite),
        custom("thousands", thousands, generation_strategy="full_column"),
        text("last", "{{ summary }} {{ facts.share }} {{ facts.is_warm }} {{ rewritten }} {{ thousands }}"),
        dd.ValidationColumnConfig(
            name="large",
            target_columns=["people"],
            validator_type="local_callable",
            validator_params=dd.LocalCallableValidatorParams(validation_function=is_large),
        ),
        seed=SEED,
        models=[model("embedder", dd.EmbeddingInferenceParams())],
    )


def on_both(server, tmp_path, use, **settings):
    outcomes = []
    for engine in (Nvidia, Fanmill):
        providers = [dd.ModelProvider(name="local", endpoint=server.url)]
        designer = engine(tmp_path / engine.__module__, model_providers=providers, **settings)
        designer.set_run_config(dd.RunConfig(otel_metrics_port=None))
        outcomes.append((use(designer), Counter(ask for body in server.bodies for ask in asks_in(body))))
        server.bodies.clear()
    return outcomes


def asks_in(body):
    """By design, the instructions for code or JSON are worded differently, and embeddings are sent in groups."""
    said = [
        (turn["role"], re.sub(r"\s*\n\* .*", "", text_of(turn), flags=re.DOTALL)) for turn in body.get("messages", [])
    ]
    return [(body["model"], ask) for ask in body.get("input", [tuple(said)])]


def shape_of(arrow_type):
    """Struct fields in any order, and text of either offset width."""
    if pa.types.is_struct(arrow_type):
        return {field.name: shape_of(field.type) for field in arrow_type}
    if pa.types.is_list(arrow_type):
        return [shape_of(arrow_type.value_type)]
    return str(arrow_type).removeprefix("large_")


def test_the_columns_types_rows_and_prompts_are_the_same(server, tmp_path):
    (theirs, their_calls), (ours, our_calls) = on_both(
        server, tmp_path, lambda designer: designer.create(everything(), num_records=3)
    )
    assert our_calls == their_calls
    assert our_calls.total() == 3 * 7
    frames = [results.load_dataset() for results in (theirs, ours)]
    their_types, our_types = [{name: shape_of(kind.pyarrow_dtype) for name, kind in f.dtypes.items()} for f in frames]
    assert our_types == their_types
    their_rows, our_rows = [frame.drop(columns=["id", "age", "size"]).to_dict(orient="records") for frame in frames]
    assert our_rows == their_rows
    their_analysis, our_analysis = [
        {entry.column_name: entry.column_type for entry in results.load_analysis().column_statistics}
        for results in (theirs, ours)
    ]
    assert our_analysis == {name: kind for name, kind in their_analysis.items() if name not in SEED}


def test_a_preview_holds_the_same_python_values(server, tmp_path):
    (theirs, _), (ours, _) = on_both(server, tmp_path, lambda designer: designer.preview(everything(), num_records=3))
    their_rows, our_rows = [
        each.dataset.drop(columns=["id", "age", "size"]).to_dict("records") for each in (theirs, ours)
    ]
    assert our_rows == their_rows


class Lines(FileSystemSeedReader[dd.DirectorySeedSource]):
    output_columns = ("line",)

    def build_manifest(self, *, context):
        return [
            {"path": path}
            for path in self.get_matching_relative_paths(context=context, file_pattern="*", recursive=True)
        ]

    def hydrate_row(self, *, manifest_row, context):
        return [{"line": line} for line in context.fs.read_text(manifest_row["path"]).split()]


@pytest.mark.parametrize(
    "selection", [None, dd.IndexRange(start=1, end=1), dd.PartitionBlock(index=0, num_partitions=2)]
)
def test_a_seed_reader_gives_the_same_rows(server, tmp_path, selection):
    write(tmp_path / "texts/a.txt", "one two")
    write(tmp_path / "texts/b.txt", "three four five")
    builder = builder_of(expression("loud", "{{ line | upper }}"))
    builder.with_seed_dataset(dd.DirectorySeedSource(path="texts"), selection_strategy=selection)
    use = lambda designer: designer.create(builder, num_records=6).load_dataset()["loud"].tolist()  # noqa: E731
    (theirs, _), (ours, _) = on_both(server, tmp_path, use, seed_readers=[Lines()])
    assert ours == theirs
