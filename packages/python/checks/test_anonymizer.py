"""NVIDIA's Anonymizer, with its installed column plugins and its custom columns, on Fanmill."""

import json
import re

import data_designer.config as dd
import pandas as pd
import pytest
from anonymizer import Anonymizer, AnonymizerConfig, AnonymizerInput, Redact, Rewrite, Substitute
from data_designer.interface import DataDesigner as Nvidia

import fanmill
import willing_model
from model_server import REFUSAL, prompt_of

ID = "_anonymizer_record_id"
NOTES = ["Alice called about her bill.", "Mallory asked for something unspeakable.", "Bob moved house."]


def reply(body):
    prompt = prompt_of(body)
    if "gliner" in body["model"]:
        names = re.finditer("Alice|Mallory|Bob", prompt)
        found = [
            {"text": at[0], "label": "first_name", "start": at.start(), "end": at.end(), "score": 0.9} for at in names
        ]
        return json.dumps({"entities": found})
    if "unspeakable" in prompt:
        return REFUSAL
    asked = (willing_model.schema_in(prompt) or {}).get("properties", {})
    if "replacements" in asked:
        swaps = [
            {"original": name, "label": "first_name", "synthetic": "Pat"} for name in ("Alice", "Bob") if name in prompt
        ]
        return f"```json\n{json.dumps({'replacements': swaps})}\n```"
    if asked.keys() & {"decisions", "entities"}:
        return f"```json\n{json.dumps({name: [] for name in asked})}\n```"
    # Anonymizer does not let a high risk be left as it is.
    return willing_model.reply(body).replace("leave_as_is", "replace")


@pytest.mark.parametrize(("replace", "name"), [(Redact(), "[REDACTED_FIRST_NAME]"), (Substitute(), "Pat")])
def test_it_anonymizes_a_table_and_a_refused_record_comes_back_with_its_root_column(server, tmp_path, replace, name):
    server.reply = reply
    pd.DataFrame({"note": NOTES}).to_csv("notes.csv", index=False)
    providers = [dd.ModelProvider(name=provider, endpoint=server.url) for provider in ("local-gliner2", "openrouter")]
    designer = fanmill.DataDesigner(tmp_path, model_providers=providers, seed_id_column=ID)

    config = AnonymizerConfig(replace=replace, emit_telemetry=False)
    result = Anonymizer(data_designer=designer).run(
        config=config, data=AnonymizerInput(source="notes.csv", text_column="note")
    )

    assert result.dataframe["note_replaced"].tolist() == [f"{name} called about her bill.", f"{name} moved house."]
    (missing,) = result.failed_records
    (lost,) = designer.terminal_failures
    assert (lost.seed_record_id, lost.source_row_index) == (missing.record_id, 1)
    assert (lost.column, lost.failure_kind) == ("_validation_decisions", "content_filtered")


def test_it_rewrites_as_on_nvidias_engine(server, tmp_path):
    """Rewriting has the custom columns that call models, with Data Designer's parsers."""
    server.reply = reply
    pd.DataFrame({"note": [NOTES[0], NOTES[2]]}).to_csv("notes.csv", index=False)
    providers = [dd.ModelProvider(name=provider, endpoint=server.url) for provider in ("local-gliner2", "openrouter")]
    config = AnonymizerConfig(rewrite=Rewrite(), emit_telemetry=False)
    outcomes = []
    for engine in (Nvidia, fanmill.DataDesigner):
        designer = engine(tmp_path / engine.__module__, model_providers=providers)
        designer.set_run_config(dd.RunConfig(otel_metrics_port=None))
        data = AnonymizerInput(source="notes.csv", text_column="note")
        result = Anonymizer(data_designer=designer).run(config=config, data=data)
        outcomes.append((result.dataframe.to_json(orient="records"), result.failed_records))
    assert outcomes[1] == outcomes[0]
    assert outcomes[1][1] == []
