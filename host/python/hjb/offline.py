"""Learning a policy from logs or declared dynamics, and trying it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from hjb import _core
from hjb._convert import (
    Array,
    Change,
    Log,
    Logs,
    Path,
    Problem,
    title_of,
    to_changes,
    to_count,
    to_number,
    to_problem,
    to_seed,
    to_sources,
    to_vector,
)
from hjb.policy import Policy, core_of, trusted

Backend = Literal["auto", "cpu", "cuda"]


def solve(
    problem: Problem,
    logs: Logs | None = None,
    *,
    method: Literal["auto", "direct", "paper", "rollout"] = "auto",
    degree: int | None = None,
    samples: float | None = None,
    period: float | None = None,
    seed: int = 1,
    backend: Backend = "auto",
    threads: int | None = None,
    progress: Callable[[str], object] | None = None,
    keep_rejected: bool = False,
) -> Policy:
    """Learns a controller from the logs alone or, with none, from the declared dynamics.

    `problem` is a problem file, or a dict with the same keys. `logs` is one or several of: a path, a data frame, a dict
    of columns, or an array of time, states and inputs. The options are those of `hjb solve`, and `progress=print` shows
    each step. A controller that fails its checks raises `Refusal`, or with `keep_rejected` is returned, marked.
    """
    core = to_problem(problem)
    solution = _core.attempt(
        core,
        to_sources(logs, core),
        method,
        to_count(degree or 0, "degree"),
        to_count(samples or 0, "samples", 63),
        None if period is None else to_number(period, "period"),
        to_seed(seed),
        backend,
        _threads(threads),
        progress,
    )
    return trusted(Policy(solution.policy, solution, title_of(problem)), keep_rejected)


def check(
    problem: Problem,
    policy: Policy,
    logs: Logs | None = None,
    *,
    seed: int = 1,
    backend: Backend = "auto",
    threads: int | None = None,
    progress: Callable[[str], object] | None = None,
    keep_rejected: bool = False,
) -> Policy:
    """The same controller with a new verdict, from other logs or the declared dynamics. It fails as `solve` does."""
    core = to_problem(problem)
    solution = _core.check(
        core, core_of(policy, "policy"), to_sources(logs, core), to_seed(seed), backend, _threads(threads), progress
    )
    return trusted(Policy(solution.policy, solution, title_of(problem)), keep_rejected)


class Model:
    """What `fit` found. `print(model)` describes it."""

    def __init__(self, core: _core.Identification, problem: _core.Problem, title: str) -> None:
        self._core, self._problem, self._title = core, problem, title

    @property
    def summary(self) -> dict[str, Any]:
        """What `hjb fit --json` prints."""
        return dict(json.loads(self._core.json()))

    def predict(self, log: Log) -> dict[str, Array]:
        """The time and each state in a free run under the inputs of `log`, from its first 50 rows."""
        names, table = self._core.predict(to_sources([log], self._problem))
        return dict(zip(names, table.T, strict=True))

    def report(self, path: Path) -> None:
        """Writes the model and its free run as one HTML page."""
        self._core.report(path, self._title)

    def __str__(self) -> str:
        return self._core.text().rstrip()


def fit(
    problem: Problem,
    logs: Logs,
    *,
    backend: Backend = "auto",
    threads: int | None = None,
    progress: Callable[[str], object] | None = None,
) -> Model:
    """Finds only the model, as `hjb fit` does."""
    core = to_problem(problem)
    return Model(_core.fit(core, to_sources(logs, core), backend, _threads(threads), progress), core, title_of(problem))


def record(
    problem: Problem,
    *,
    rows: float = 50_000,
    step: float | None = None,
    noise: float = 0,
    probing: float = 1,
    seed: int = 1,
) -> dict[str, Array]:
    """Simulates a probing experiment on the declared dynamics, as `hjb record` does, and returns the log's columns."""
    names, table = _core.record(
        to_problem(problem),
        to_count(rows, "rows", 63),
        to_number(step or 0, "step"),
        to_number(noise, "noise"),
        to_number(probing, "probing"),
        to_seed(seed),
    )
    return dict(zip(names, table.T, strict=True))


@dataclass(frozen=True, eq=False)
class Simulation:
    """One closed-loop run. The arrays have a row for each step."""

    cost: float  # infinite if the run diverged
    settled: bool
    t: Array
    x: Array
    u: Array
    cost_so_far: Array


def simulate(
    problem: Problem,
    policy: Policy,
    x0: ArrayLike = (),
    duration: float | None = None,
    *,
    setpoints: Iterable[Change] = (),
    loads: Iterable[Change] = (),
    noise: float = 0,
    seed: int = 1,
) -> Simulation:
    """Runs the closed loop on the declared dynamics, or else on the policy's model; by default until it settles.

    Each of `setpoints` and `loads` is (name, value, time): a tracked state's set point, an unknown load on an input, or
    a disturbance's value. `noise` is a share of each state's range.
    """
    cost, settled, table = _core.simulate(
        to_problem(problem),
        core_of(policy, "policy"),
        to_vector(x0, "x0"),
        to_number(duration or 0, "duration"),
        to_changes(setpoints, "setpoints"),
        to_changes(loads, "loads"),
        to_number(noise, "noise"),
        to_seed(seed),
    )
    first_input = 1 + len(policy.states)
    return Simulation(cost, settled, table[:, 0], table[:, 1:first_input], table[:, first_input:-1], table[:, -1])


def _threads(threads: int | None) -> int:
    return to_count(threads or 0, "threads")
