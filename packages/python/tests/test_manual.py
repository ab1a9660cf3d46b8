import re
from pathlib import Path


def test_the_manuals_examples_run_in_order(tmp_path, monkeypatch, capsys):
    manual = Path(__file__).parents[3] / "docs/python.md"
    blocks = re.findall(r"^```python\n(.*?)^```$", manual.read_text(), re.DOTALL | re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks), {})
    printed = capsys.readouterr().out
    assert "0E8 people" in printed
    assert "invalid literal for int()" in printed
    assert "SMALL BUT SURE" in printed
