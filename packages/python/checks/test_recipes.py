"""NVIDIA's recipes and tutorials, with only the import changed. DATA_DESIGNER_CHECKOUT names a clone of theirs."""

import json
import os
import re
from pathlib import Path

import pandas as pd
import pytest

import fanmill
import fanmill_engine
from model_server import PNG
from support import run, write

CHECKOUT = Path(os.environ.get("DATA_DESIGNER_CHECKOUT", "/no/checkout"))
PATTERNS = ["docs/notebook_source/[0-9]*.py", "fern/assets/recipes/*/*.py", "docs/assets/recipes/*/*.py"]
PROGRAMS = {path.stem: path for pattern in PATTERNS for path in sorted(CHECKOUT.glob(pattern))}

NEED_THE_INTERNET = {
    "3-seeding-with-a-dataset": "downloads its seed from GitHub",
    "4-providing-images-as-context": "downloads its images from the Hugging Face Hub",
    "01-seed-dataset-preparation": "downloads PDFs, and makes no use of Data Designer",
    "search_agent": "searches the web through Tavily's server",
}


def arguments_for(name, source, url):
    given = ["--num-records", 2] if '"--num-records"' in source else []
    if re.match(r"0\d-", name):
        page = {"png_images_base64": json.dumps([PNG, PNG])}
        if name.startswith("03"):
            page["transcribed_texts"] = "A page of text."
        if name.startswith("09"):
            page |= {"question_type": "yes or no", "question": "Is it?", "answer": "Yes.", "reasoning": "It is."}
        if name.startswith("05"):
            page["page_classification"] = {"primary_categories": ["TABULAR"], "subcategories": ["SIMPLE_TABLE"]}
        pd.DataFrame([page, page]).to_parquet("pages.parquet")
        place = ["--endpoint", url, "--model-id", "judge", "--api-key-env", "NVIDIA_API_KEY"]
        return [*given, "--seed-path", "pages.parquet", *(place if name.startswith("09") else ["--vllm-endpoint", url])]
    if name == "pdf_qa":
        import pymupdf

        with pymupdf.open() as document:
            document.new_page().insert_text((72, 72), "The text says that tides follow the moon.")
            document.save("tides.pdf")
        return [*given, "--pdf", Path("tides.pdf").resolve()]
    if name == "agent_rollout_distillation":
        turns = [("user", "Fix the test."), ("assistant", [{"type": "text", "text": "It is fixed."}])]
        lines = [{"type": role, "sessionId": "s", "message": {"role": role, "content": said}} for role, said in turns]
        write(Path("traces/project/s.jsonl"), "\n".join(map(json.dumps, lines)))
        return [*given, "--format", "claude_code", "--trace-dir", "traces"]
    return ["--num-records", 6, "--review-pages", 2] if name == "document_review_gate" else given


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_runs_and_loses_no_row(name, server, tmp_path):
    if name in NEED_THE_INTERNET:
        pytest.skip(f"{name} {NEED_THE_INTERNET[name]}")
    source, changes = re.subn(
        r"from data_designer\.interface import", "from fanmill import", PROGRAMS[name].read_text()
    )
    assert changes == 1
    (tmp_path / "program.py").write_text(source)
    # Some programs start themselves again as an MCP server, which inherits no PYTHONPATH.
    for package in (fanmill, fanmill_engine):
        (tmp_path / package.__name__).symlink_to(Path(package.__file__).parent)
    providers = [{"name": provider, "endpoint": server.url} for provider in ("nvidia", "openai", "openrouter")]
    write(tmp_path / "home/model_providers.yaml", json.dumps({"providers": providers}))
    env = {**os.environ, "DATA_DESIGNER_HOME": str(tmp_path / "home"), "NVIDIA_API_KEY": "key"}

    done = run("program.py", *arguments_for(name, source, server.url), env=env)
    assert done.returncode == 0, done.stderr[-3000:]
    endings = re.findall(r"\b(succeeded|partial|stopped|failed): [\d,]+ of", done.stderr)
    assert set(endings) == {"succeeded"}, done.stderr
