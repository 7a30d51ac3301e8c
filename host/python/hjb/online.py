"""Learning while the plant runs."""

import json
import warnings
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from hjb import _core
from hjb._convert import (
    Array,
    Change,
    Path,
    Problem,
    title_of,
    to_changes,
    to_count,
    to_number,
    to_problem,
    to_seed,
    to_vector,
)
from hjb.errors import Refusal
from hjb.policy import Policy, core_of, trusted


class Trace(NamedTuple):
    """A row for each recorded step. Episodes count from 1, and time from the start of each.

    A rig's policy has `gain_factors`, and nothing in `value`, `bellman_error`, `weights` and `multipliers`.
    """

    episode: Array
    t: Array
    x: Array
    u: Array
    value: Array
    bellman_error: Array
    weights: Array
    multipliers: Array
    gain_factors: Array


class Episodes:
    """What `Learner.run` showed. `summary` is what `hjb online --json` prints."""

    def __init__(self, core: _core.Episodes, problem: _core.Problem, title: str) -> None:
        self._core, self._problem, self._title = core, problem, title
        self.summary: dict[str, Any] = json.loads(core.json())
        self.trace = Trace(*core.trace())

    def report(self, path: Path) -> None:
        """Writes the results and their charts as one HTML page."""
        self._core.report(self._problem, path, self._title)


class Learner:
    """The online learner: give `step` the readings every `period` seconds, and apply the inputs that it returns.

    `warm_start` gives the first controller and model, and any estimator that they need. `x0` is a typical initial
    state, which sizes any absent range.
    """

    _was_simulated = False  # whether the last plant that it drove was `run`'s

    def __init__(
        self,
        problem: Problem,
        *,
        method: Literal["auto", "paper", "td", "optimum"] = "auto",
        warm_start: Policy | None = None,
        x0: ArrayLike = (),
    ) -> None:
        self._problem, self._title = to_problem(problem), title_of(problem)
        policy = None if warm_start is None else core_of(warm_start, "warm_start")
        self._core = _core.Learner.create(self._problem, method, policy, to_vector(x0, "x0"))

    @classmethod
    def resume(cls, problem: Problem, path: Path) -> "Learner":
        """A learner that continues exactly as the saved one would have."""
        learner = cls.__new__(cls)
        learner._problem, learner._title = to_problem(problem), title_of(problem)
        learner._core = _core.Learner.resume(learner._problem, path)
        return learner

    def step(self, y: ArrayLike, setpoints: ArrayLike = (), applied: ArrayLike = ()) -> Array:
        """Learns from the step that led to the readings `y`, and returns the inputs to hold until the next.

        The arguments are those of `Controller.step`, but set points that are left out stay as they were. See `status`.
        """
        self._was_simulated = False
        return self._core.step(to_vector(y, "y"), to_vector(setpoints, "setpoints"), to_vector(applied, "applied"))

    def restart(self) -> Array:
        """Says that the next readings do not follow from the last input, and returns a safe input."""
        return self._core.restart()

    def run(
        self,
        x0: ArrayLike = (),
        episodes: int = 1,
        *,
        setpoints: Iterable[Change] = (),
        loads: Iterable[Change] = (),
        noise: float = 0,
        seed: int = 0,
    ) -> Episodes:
        """Simulates episodes from `x0`, learning throughout. The other arguments are as for `simulate`.

        Warns of broken limits and unsettled episodes. A run that diverges raises `Refusal`, which holds its `episodes`.
        """
        core = self._core.run(
            to_vector(x0, "x0"),
            to_count(episodes, "episodes"),
            to_changes(setpoints, "setpoints"),
            to_changes(loads, "loads"),
            to_number(noise, "noise"),
            to_seed(seed),
        )
        self._was_simulated = True
        result = Episodes(core, self._problem, self._title)
        if core.diverged:
            refusal = Refusal("; ".join(result.summary["warnings"]))
            refusal.episodes = result
            raise refusal
        for message in result.summary["warnings"]:
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return result

    def policy(self, *, keep_rejected: bool = False) -> Policy:
        """What it has learned, as a checked policy. One that fails its checks raises `Refusal`, as in `solve`."""
        return trusted(Policy(self._core.policy(self._was_simulated)), keep_rejected)

    def save(self, path: Path) -> None:
        """Writes all that it has learned, for `resume` and `hjb online --resume`."""
        self._core.save(path)

    @property
    def period(self) -> float:
        """Seconds between steps: `online.step`, or the period of a rig's policy."""
        return self._core.period()

    @property
    def gain_factors(self) -> Array:
        """For each input, its effect over the one that the problem or the warm start gave."""
        return self._core.gain_factors()

    @property
    def status(self) -> str:
        """Of the last step: "ok", "infeasible", "bad_state" or "laws_blew_up"."""
        return self._core.status().name

    @property
    def value(self) -> float:
        """The learned cost to go from the last state; NaN for a rig's policy."""
        return self._core.value()

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each term of the value function; empty for a rig's policy."""
        return self._core.weights()
