import data_designer.config as dd
import pandas as pd
import pytest

import fanmill
from model_server import REFUSAL, prompt_of
from support import builder_of, custom, losses, text

ALWAYS, IF_POSSIBLE = dd.ResumeMode.ALWAYS, dd.ResumeMode.IF_POSSIBLE


@dd.custom_column_generator(required_columns=["draft"])
def measure(row):
    return {**row, "length": len(row["draft"])}


def workflow_of(designer, final="final {{ id }}", **options):
    drafts = builder_of(text("draft", "{{ id }}"), custom("length", measure), seed={"id": ["a", "bb", "ccc"]})
    workflow = designer.compose_workflow(name="flow").add_stage("draft", drafts, num_records=3, **options)
    drafts.delete_column("length")
    return workflow.add_stage("final", builder_of(text("final", final)))


def asked(server):
    prompts = sorted(server.prompts)
    server.bodies.clear()
    return prompts


def test_a_workflow_pauses_for_review(designer, server, tmp_path):
    server.reply = lambda body: REFUSAL if "no" in prompt_of(body) else f"re: {prompt_of(body)}"
    workflow = workflow_of(designer, "final {{ id }} {{ verdict }} {{ length + 1 }}")
    paused = workflow.run(targets="draft", seed_id_column="id")
    assert (list(paused), asked(server)) == (["draft"], ["a", "bb", "ccc"])
    rows = pd.read_parquet(paused.export_stage("draft", tmp_path / "review.parquet"))
    rows[rows["length"] > 5].assign(verdict=["no", "yes"]).to_parquet("review.parquet")

    review = {"resume": ALWAYS, "stage_output_overrides": {"draft": "review.parquet"}, "seed_id_column": "id"}
    results = workflow.run(**review)
    assert asked(server) == ["final bb no 7", "final ccc yes 8"]
    assert results.load_dataset()["id"].tolist() == ["ccc"]
    assert losses(results) == losses(results["final"]) == [("bb", "final", "content_filtered")]
    assert (results["draft"].count_records(), results.count_stage_output_records("draft")) == (3, 2)
    assert results.load_analysis().num_records == 1

    rows.head(1).assign(verdict="yes").to_parquet("review.parquet")
    assert workflow.run(**review).count_records() == 1
    assert asked(server) == ["final a yes 6"]


def test_a_callback_may_return_any_rows_and_a_resume_pays_only_for_what_changed(designer, server, tmp_path):
    calls = []

    def twice_the_longest(folder):
        calls.append(folder)
        longest = pd.read_parquet(folder / "parquet-files").nlargest(1, "length")
        pd.concat([longest.assign(copy=1), longest.assign(copy=2)]).to_parquet(folder / "chosen.parquet")
        return folder / "chosen.parquet"

    def run(final, version="1", **options):
        return workflow_of(designer, final, on_success=twice_the_longest, on_success_version=version).run(**options)

    assert run("{{ id }} {{ copy }}").load_dataset()["final"].tolist() == ["re: ccc 1", "re: ccc 2"]
    asked(server)
    run("{{ id }} {{ copy }}", resume=ALWAYS)
    assert (len(calls), asked(server)) == (1, [])
    run("{{ id }} {{ copy }}", version="2", resume=ALWAYS)
    assert (len(calls), asked(server)) == (2, [])

    with pytest.raises(fanmill.DataDesignerWorkflowError, match=r"stages\[1\].*has changed"):
        run("new {{ copy }}", resume=ALWAYS)
    run("new {{ copy }}", resume=IF_POSSIBLE)
    assert asked(server) == ["new 1", "new 2"]


def test_an_empty_callback_skips_the_rest_and_a_fresh_run_deletes_nothing(designer, server, tmp_path):
    def nothing(folder):
        pd.DataFrame({"id": []}).to_parquet(folder / "none.parquet")
        return folder / "none.parquet"

    with pytest.raises(fanmill.DataDesignerWorkflowError, match="allow_empty"):
        workflow_of(designer, on_success=nothing).run()
    results = workflow_of(designer, on_success=nothing, allow_empty=True).run()
    assert results["final"] == fanmill.SkippedStageResult(fanmill.SkippedStageStatus.SKIPPED_EMPTY_UPSTREAM, "draft")
    assert len(list(tmp_path.glob("flow*/stages/draft/parquet-files/*.parquet"))) == 2
