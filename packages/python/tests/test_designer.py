import asyncio
import base64
import io
import json
import logging
import subprocess
import sys

import data_designer.config as dd
import pandas as pd
import pytest
from data_designer.config.errors import InvalidConfigError
from data_designer.config.preview_results import PreviewResults

import fanmill
from fanmill import DataDesigner
from model_server import PNG, REFUSAL, prompt_of
from support import CLI, builder_of, custom, expression, losses, model, run, start, text

TOWNS = {"code": ["00501", "0E8", "B"], "town": ["Holtsville", "Crownpoint", "Bad"]}


def sampled():
    values = dd.CategorySamplerParams(values=["a", "b", "c"])
    return [
        dd.SamplerColumnConfig(name="kind", sampler_type="category", params=values),
        dd.SamplerColumnConfig(name="size", sampler_type="gaussian", params={"mean": 2.0, "stddev": 1.0}),
    ]


def test_create_gives_a_frame_an_analysis_and_an_account(designer, server, tmp_path, caplog):
    server.reply = lambda body: REFUSAL if "Bad" in prompt_of(body) else f"re: {prompt_of(body)}"
    builder = builder_of(*sampled(), text("motto", "{{ town }}"), expression("loud", "{{ motto | upper }}"), seed=TOWNS)
    builder.add_processor(dd.SchemaTransformProcessorConfig(name="chat", template={"said": "{{ motto }}"}))
    published = []
    results = designer.create(
        builder, num_records=None, dataset_name="towns", seed_id_column="code", on_batch_complete=published.append
    )

    frame = results.load_dataset()
    assert list(frame.columns) == ["code", "town", "kind", "size", "motto", "loud"]
    assert frame["code"].tolist() == ["00501", "0E8"]
    assert frame["loud"].tolist() == ["RE: HOLTSVILLE", "RE: CROWNPOINT"]
    assert losses(results) == [("B", "motto", "content_filtered")]
    assert results.failures() == results.terminal_failures == designer.terminal_failures
    assert (results.status, results.early_shutdown, results.count_records()) == ("partial", False, 2)
    assert results.counts == fanmill.Counts(requested=3, produced=2, failed=1, rejected=0, filtered=0, cancelled=0)
    assert results.artifact_storage.final_dataset_path == tmp_path / "towns/parquet-files"
    assert published == list((tmp_path / "towns/parquet-files").iterdir())
    assert results.load_processor_dataset("chat")["said"].tolist() == ["re: Holtsville", "re: Crownpoint"]
    assert pd.read_json(results.export("towns.jsonl"), lines=True)["town"].tolist() == ["Holtsville", "Crownpoint"]
    assert "2 of 3" in caplog.text

    analysis = results.load_analysis()
    assert (analysis.num_records, analysis.target_num_records) == (2, 3)
    analysis.to_report(tmp_path / "analysis.html")
    assert "motto" in (tmp_path / "analysis.html").read_text()
    results.display_sample_record()


def test_preview_keeps_nothing_and_holds_its_images(designer, server, tmp_path):
    server.reply = lambda body: json.dumps({"tone": {"reasoning": "r", "score": 2}})
    score = dd.Score(name="tone", description="Tone", options={1: "flat", 2: "warm"})
    builder = builder_of(
        dd.ImageColumnConfig(name="picture", prompt="{{ town }}", model_alias="dall-e-3"),
        dd.LLMJudgeColumnConfig(name="verdict", prompt="{{ town }}", model_alias="writer", scores=[score]),
        seed=TOWNS,
        models=[model("dall-e-3", dd.ImageInferenceParams())],
    )
    builder.add_profiler(dd.JudgeScoreProfilerConfig(model_alias="writer"))
    preview = designer.preview(builder, num_records=2)

    assert isinstance(preview, PreviewResults)
    assert base64.b64decode(preview.dataset["picture"][0][0]) == base64.b64decode(PNG)
    assert preview.dataset["verdict"].tolist() == [{"tone": {"reasoning": "r", "score": 2}}] * 2
    assert preview.dataset_metadata.seed_column_names == ["code", "town"]
    assert preview.analysis.column_profiles[0].score_distributions.histograms["tone"].counts == [2]
    preview.analysis.to_report()
    assert list(tmp_path.iterdir()) == []


def test_a_seeded_config_gives_the_rows_that_the_command_line_gives(designer, tmp_path):
    builder = builder_of(*sampled(), text("note", "{{ kind }} {{ size }}"))
    builder.write_config("config.yaml")
    ours = designer.create(builder, num_records=30, random_seed=7, simulate=True).load_dataset()
    done = run(*CLI, "create", "config.yaml", "-n", 30, "--random-seed", 7, "--simulate", "--out", "cli")
    assert done.returncode == 0, done.stderr
    pd.testing.assert_frame_equal(ours, pd.read_parquet("cli/parquet-files", dtype_backend="pyarrow"))


def test_a_bad_job_lists_every_problem_before_any_call(designer, server):
    builder = builder_of(text("a", "{{ twon }}"), text("b", "{{ cdoe }}"), seed=TOWNS)
    with pytest.raises(InvalidConfigError) as raised:
        designer.validate(builder)
    assert [problem.path for problem in raised.value.problems] == [f"config.columns[{at}].prompt" for at in (0, 1)]
    with pytest.raises(fanmill.InvalidJobError, match="random_seed"):
        designer.create(builder_of(text("a", "{{ town }}"), seed=TOWNS), randon_seed=1)
    with pytest.raises(fanmill.InvalidJobError, match=r"seed_config\.source.*column mixed"):
        designer.create(builder_of(text("a", "{{ mixed }}"), seed={"mixed": [1, "one"]}))
    assert server.bodies == []


def test_a_run_with_no_row_raises_with_its_account(designer, server):
    server.reply = lambda body: REFUSAL
    builder = builder_of(text("motto", "{{ town }}"), seed=TOWNS)
    with pytest.raises(fanmill.NoRecordsError) as raised:
        designer.create(builder, num_records=3, seed_id_column="code")
    assert [lost.seed_record_id for lost in raised.value.terminal_failures] == TOWNS["code"]

    server.reply = lambda body: 400
    designer.set_run_config(dd.RunConfig(shutdown_error_rate=0.5, shutdown_error_window=2))
    with pytest.raises(fanmill.DataDesignerEarlyShutdownError) as raised:
        designer.create(builder, num_records=200)
    assert raised.value.early_shutdown


def test_check_models_asks_each_model_and_raises_for_a_bad_key(designer, server):
    builder = builder_of(text("motto", "{{ town }}"), seed=TOWNS)
    builder.model_configs[0].skip_health_check = False
    designer.check_models(builder)
    server.reply = lambda body: 401
    with pytest.raises(fanmill.FanmillError) as raised:
        designer.check_models(builder, max_attempts=3)
    assert (raised.value.code, len(server.bodies)) == ("auth", 2)


def test_a_builder_without_models_has_the_default_ones(designer):
    builder = dd.DataDesignerConfigBuilder()
    builder.add_column(dd.LLMTextColumnConfig(name="a", prompt="Say something.", model_alias="nvidia-text"))
    assert asyncio.run(DataDesigner().acreate(builder, num_records=2, simulate=True)).count_records() == 2


def test_a_secret_resolver_gives_the_key_which_is_not_stored(server, tmp_path):
    class Vault:
        def resolve(self, secret):
            return {"vault/local": "s3cret-value"}[secret]

    providers = [
        dd.ModelProvider(name=name, endpoint=server.url, api_key=f"vault/{name}") for name in ("local", "idle")
    ]
    designer = DataDesigner(tmp_path, model_providers=providers, secret_resolver=Vault())
    designer.create(builder_of(text("a", "{{ town }}"), seed=TOWNS), num_records=1)
    assert server.keys == {"Bearer s3cret-value"}
    assert not any(b"s3cret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_progress_is_one_line_that_is_rewritten(designer, monkeypatch, place):
    if place == "terminal":
        stream = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    else:
        stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stderr" if place == "terminal" else "stdout", stream)
    logging.getLogger("fanmill").setLevel(logging.INFO)
    designer.create(builder_of(*sampled()), num_records=5)
    assert "5/5 rows" in stream.getvalue()
    assert stream.getvalue().startswith("\r")


def test_without_node_the_error_says_what_to_install(designer, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(fanmill.EngineError, match=r"Node\.js 20\.19 or later.*nodejs\.org"):
        designer.preview(builder_of(*sampled()))


def test_a_deployment_takes_a_config_without_python_and_refuses_one_with(server, tmp_path, monkeypatch):
    monkeypatch.setenv("FANMILL_TOKEN", "a-token-for-this-test")
    providers = tmp_path / "providers.json"
    providers.write_text(json.dumps([{"name": "local", "endpoint": server.url}]))
    serving = start(
        *CLI, "serve", "--port", 0, "--providers", providers, "--json", cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    try:
        lines = iter(serving.stdout.readline, "")
        url = next(word.strip('",') for line in lines for word in line.split('"') if word.startswith("http://"))
        designer = DataDesigner(tmp_path / "downloads", remote=url)
        builder = builder_of(text("motto", "{{ town }}"), seed=TOWNS)
        results = designer.create(builder, num_records=2)
        assert results.load_dataset()["motto"].tolist() == ["re: Holtsville", "re: Crownpoint"]
        assert results.location.startswith(url)
        assert designer.preview(builder, num_records=1).dataset["motto"].tolist() == ["re: Holtsville"]

        calls = len(server.bodies)
        builder.add_column(custom("shout", dd.custom_column_generator()(lambda row: row)))
        with pytest.raises(fanmill.InvalidJobError, match=r'column "shout" calls the Python function.*deployment'):
            designer.create(builder)
        assert len(server.bodies) == calls
    finally:
        serving.terminate()
        serving.communicate()
