"""Either process may end at any time, and the run goes on from what was paid for."""

import asyncio
import json
import os
import signal
import threading
from pathlib import Path

import data_designer.config as dd
import pytest

from support import CLI, builder_of, custom, run, start, wait_for, write

COLUMN = """
    import multiprocessing, os, time
    from pathlib import Path
    import data_designer.config as dd

    @dd.custom_column_generator(["n"], model_aliases=["writer"])
    def ask(row, generator_params, models):
        said = models["writer"].generate(str(row["n"]))[0]
        if row["n"] == 2 and not Path("go").exists():
            # A forked helper outlives its parent, and must not keep the channel open.
            helper = multiprocessing.get_context("fork").Process(target=time.sleep, args=(120,))
            helper.start()
            Path("pids.draft").write_text(f"{os.getpid()} {helper.pid}")
            os.rename("pids.draft", "pids")
            while not Path("go").exists():
                time.sleep(0.02)
            helper.kill()
        return {**row, "said": said}
"""

PROGRAM = """
    import sys
    import data_designer.config as dd
    from column import ask
    from fanmill import DataDesigner

    model = dd.ModelConfig(alias="writer", model="m", provider="local", skip_health_check=True)
    builder = dd.DataDesignerConfigBuilder(model_configs=[model])
    builder.with_seed_dataset(dd.LocalFileSeedSource(path="seed.csv"))
    builder.add_column(dd.CustomColumnConfig(name="said", generator_function=ask))
    builder.write_config("config.yaml")
    designer = DataDesigner(model_providers=[dd.ModelProvider(name="local", endpoint=sys.argv[1])])
    results = designer.create(builder, num_records=4, resume=dd.ResumeMode.IF_POSSIBLE)
    print(results.dataset_path.name, results.count_records())
"""


class Stuck:
    """A program whose third row waits in its Python function."""

    def __init__(self, server, folder):
        self.server = server
        self.helper = None
        write(folder / "seed.csv", "n\n0\n1\n2\n3\n")
        write(folder / "column.py", COLUMN)
        write(folder / "program.py", PROGRAM)

    def start(self, *args):
        with open("stderr", "w") as stderr:
            self.process = start(*args, stdout=stderr, stderr=stderr, start_new_session=True)
        wait_for(lambda: self.process.poll() is not None or (Path("pids").exists() and len(self.server.bodies) == 4))
        assert self.process.poll() is None, self.said
        self.python, self.helper = map(int, Path("pids").read_text().split())

    @property
    def said(self):
        return Path("stderr").read_text()

    def engine(self):
        children = Path(f"/proc/{self.python}/task/{self.python}/children").read_text().split()
        return next(int(child) for child in children if int(child) != self.helper)

    def check_resumes(self, most_calls=4):
        Path("go").touch()
        assert run("program.py", self.server.url).stdout == "dataset 4\n"
        assert self.server.prompts.count("2") == 1
        assert len(self.server.prompts) <= most_calls


@pytest.fixture
def stuck(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = Stuck(server, tmp_path)
    yield program
    for pid in (program.helper, program.process.pid):
        if is_alive(pid):
            os.kill(pid, signal.SIGKILL)


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_ctrl_c_stops_the_run_and_leaves_it_resumable(stuck):
    stuck.start("program.py", stuck.server.url)
    os.killpg(stuck.process.pid, signal.SIGINT)
    wait_for(lambda: "Stopping" in stuck.said)
    Path("go").touch()
    assert stuck.process.wait(60) != 0
    assert "RunInterrupted: Finished work is saved in" in stuck.said
    stuck.check_resumes()


def test_a_cancelled_acreate_ends_only_once_its_work_is_saved(designer, caplog):
    caplog.set_level("INFO", "fanmill")
    begun, calls = threading.Event(), []

    @dd.custom_column_generator(required_columns=["n"])
    def slow(row):
        calls.append(row["n"])
        begun.set()
        wait_for(lambda: "Stopping" in caplog.text)
        return {**row, "made": 1}

    builder = builder_of(custom("made", slow), seed={"n": [0]})

    async def cancel_and_resume():
        task = asyncio.create_task(designer.acreate(builder, num_records=1))
        await asyncio.to_thread(begun.wait, 90)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert Path("dataset/result.json").exists()
        return await designer.acreate(builder, num_records=1, resume=dd.ResumeMode.ALWAYS)

    assert asyncio.run(cancel_and_resume()).count_records() == 1
    assert calls == [0]


def test_the_engine_ends_when_python_is_killed(stuck):
    stuck.start("program.py", stuck.server.url)
    engine = stuck.engine()
    stuck.process.kill()
    wait_for(lambda: not is_alive(engine))
    assert "the Python process ended" in stuck.said
    assert json.loads(Path("artifacts/dataset/result.json").read_text())["status"] == "stopped"
    stuck.check_resumes()


def test_python_raises_when_the_engine_is_killed(stuck):
    stuck.start("program.py", stuck.server.url)
    os.kill(stuck.engine(), signal.SIGKILL)
    wait_for(lambda: "EngineError: Fanmill's engine was killed by signal 9" in stuck.said)
    os.kill(stuck.helper, signal.SIGKILL)
    assert stuck.process.wait(60) == 1
    stuck.check_resumes(most_calls=7)


def test_the_command_line_stops_when_its_python_is_killed(stuck):
    write(Path("providers.json"), json.dumps([{"name": "local", "endpoint": stuck.server.url}]))
    config = {
        "columns": [{"name": "said", "column_type": "custom", "generator_function": "ask"}],
        "model_configs": [{"alias": "writer", "model": "m", "provider": "local", "skip_health_check": True}],
    }
    write(Path("job.json"), json.dumps(config))
    command = (
        *CLI,
        "create",
        "job.json",
        "--seed",
        "seed.csv",
        "--plugin",
        "column.py",
        "--providers",
        "providers.json",
    )
    stuck.start(*command)
    os.kill(stuck.python, signal.SIGKILL)
    assert stuck.process.wait(60) == 3
    assert "The Python process ended" in stuck.said
    Path("go").touch()
    assert run(*command, "--resume").returncode == 0
    assert sorted(stuck.server.prompts) == ["0", "1", "2", "3"]
