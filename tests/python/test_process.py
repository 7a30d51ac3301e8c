"""Sharing a process: threads, Ctrl-C and forks. Also the example and the manual."""

import ast
import graphlib
import multiprocessing
import os
import queue
import re
import runpy
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import hjb


def test_ctrl_c_from_another_thread_stops_a_solve(root):
    """No Python code runs on this thread meanwhile, so only the solve can release the GIL and see the signal."""
    lines = queue.SimpleQueue()
    threading.Thread(target=lambda: (lines.get(), os.kill(os.getpid(), signal.SIGINT)), daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        hjb.solve(root / "data/rtac.toml", method="paper", samples=1e6, backend="cpu", progress=lines.put)
    assert lines.qsize() < 10  # of about 16


def test_ctrl_c_stops_episodes_and_other_threads_are_kept_out(pendulum):
    learner = hjb.Learner(pendulum)
    refusals = []

    def meddle():
        while not refusals:
            try:
                learner.restart()
            except hjb.InputError as error:
                refusals.append(str(error))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=meddle, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        learner.run([0.1, 0], 40_000)
    assert "another thread" in refusals[0]
    assert np.isfinite(learner.step([0.1, 0])).all()


@pytest.mark.parametrize("name", ["record", "simulate"])
def test_ctrl_c_stops_a_long_simulation(root, name):
    oven = root / "data/heater.toml"
    policy = hjb.load(root / "tests/core/policy_format_2.json")
    calls = {
        "record": lambda share: hjb.record(oven, rows=round(share * 5e6)),
        "simulate": lambda share: hjb.simulate(oven, policy, duration=share * 3.9e6, noise=0.001),
    }
    before = time.thread_time()
    calls[name](0.1)
    tenth = time.thread_time() - before
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        calls[name](1)
    assert time.thread_time() - before < 6 * tenth  # a whole call would make it 11


def test_ctrl_c_stops_the_making_of_a_learner_with_a_wide_critic():
    """Its first sweeps take seconds."""
    problem = {
        "state": [{"name": f"x{i}", "range": [-1, 1], "dynamics": f"u - x{i}"} for i in range(24)],
        "input": [{"name": "u"}],
        "cost": {"state": " + ".join(f"x{i}^2" for i in range(24))},
    }
    before = time.thread_time()
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        hjb.Learner(problem)
    assert time.thread_time() - before < 1


def test_the_modules_import_in_one_direction():
    imports = {}
    for path in Path(hjb.__file__).parent.glob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        imports[f"hjb.{path.stem}"] = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("hjb.errors") < order.index("hjb.policy") < order.index("hjb.online")


def test_an_exception_in_progress_comes_through(pendulum, log):
    def stop(line):
        raise LookupError(line)

    with pytest.raises(LookupError, match="fitted"):
        hjb.solve(pendulum, log, progress=stop)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_can_solve_after_its_parent(pendulum, log):
    policy = hjb.solve(pendulum, log, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(hjb.solve, (pendulum, log), {"threads": 2}).get(120)([0.5, 1]) == policy([0.5, 1])


def test_the_example_balances_its_pendulum(root, capsys):
    runpy.run_path(root / "examples/closed_loop.py", run_name="__main__")
    angle, torque = re.search(r"to (\S+) rad\ntorque +at most (\S+)", capsys.readouterr().out).groups()
    assert abs(float(angle)) < 0.01
    assert 6 < float(torque) <= 8


def test_the_tclab_example_leaves_no_offset_and_beats_pi(root, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(root / "examples/tclab_heater.py", run_name="__main__")
    pi, learned = re.findall(r"rms error (\S+), final offset (\S+)", capsys.readouterr().out)
    assert float(learned[0]) <= float(pi[0])
    assert abs(float(learned[1])) < 0.2
    assert "set point" in Path("tclab.svg").read_text()


def test_the_manual_runs(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(root / "data")
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)), names)
    assert names["run"].settled
    assert Path("controller.h").exists()
