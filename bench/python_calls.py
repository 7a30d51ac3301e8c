"""Times the Python package beside the command.   PYTHONPATH=build/python python bench/python_calls.py build/hjb"""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import hjb

PROBLEM = Path(__file__).parents[1] / "data/rtac.toml"


def best(*calls: Callable[[], object], number: int = 1, timer: Callable[[], float] = time.perf_counter) -> list[float]:
    """Seconds for each call: the least of five rounds, in which they take turns."""
    rounds = [[timeit.timeit(call, number=number, timer=timer) / number for call in calls] for _ in range(5)]
    return [min(times) for times in zip(*rounds, strict=True)]


def processor_seconds(call: Callable[[], object], number: int) -> float:
    """The same for one call, in this process's own time, which other work on the machine hardly changes."""
    return best(call, number=number, timer=time.process_time)[0]


def time_solves(program: str, rows: int, log: Path) -> None:
    subprocess.run([program, "record", PROBLEM, f"--rows={rows}", "-o", log], check=True)
    command, from_path, from_arrays = best(
        lambda: subprocess.run([program, "solve", PROBLEM, log, "-q"], check=True, capture_output=True),
        partial(hjb.solve, PROBLEM, log),
        partial(hjb.solve, PROBLEM, hjb.record(PROBLEM, rows=rows)),
    )
    print(f"solve, {rows} rows: the command {command:.3f} s, a path {from_path:.3f} s, arrays {from_arrays:.3f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in 50_000, 1_000_000:
            time_solves(sys.argv[1], rows, Path(folder) / "log.npy")
    policy = hjb.solve(PROBLEM)
    for count in 1, 1000, 1_000_000:
        x = np.random.default_rng(1).uniform(-0.4, 0.4, (count, len(policy.states)))
        seconds = processor_seconds(partial(policy, x), number=1 + 20_000 // count)
        print(f"policy, {count} states: {1e6 * seconds:.1f} us, {1e9 * seconds / count:.1f} ns a state")
    oven = hjb.load(PROBLEM.parents[1] / "tests/core/policy_format_2.json").controller()
    seconds = processor_seconds(partial(oven.step, np.array([80.0, 0, 20]), np.array([80.0])), number=20_000)
    print(f"a step of the oven's controller: {1e6 * seconds:.1f} us")
    seconds = processor_seconds(
        partial(hjb.Learner(PROBLEM.with_name("pendulum.toml")).step, np.array([0.1, 0])), number=10_000
    )
    print(f"a step of the learner on the pendulum: {1e6 * seconds:.1f} us")
    (seconds,) = best(partial(subprocess.run, [sys.executable, "-c", "import hjb"], check=True))
    print(f"starting Python and importing hjb: {seconds:.3f} s")


if __name__ == "__main__":
    main()
