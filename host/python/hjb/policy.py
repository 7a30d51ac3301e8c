"""A learned controller."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hjb import _core
from hjb._convert import Array, Path, to_array, to_vector
from hjb.errors import InputError, Refusal


class ExportSize(NamedTuple):
    """What a step of an exported controller needs."""

    memory_bytes: int
    operations: int


class Controller:
    """A policy at work, with its memory: `controller_step` of the exported C. `Policy.controller` makes one."""

    def __init__(self, core: _core.Policy) -> None:
        self._core = core.controller()
        self.period = core.period

    def step(self, y: ArrayLike, setpoints: ArrayLike = (), applied: ArrayLike = ()) -> Array:
        """The inputs to apply now. Call it once every `period` seconds.

        `y` holds each state, then each disturbance, with NaN for no reading. `setpoints` has one for each tracked
        state. `applied` is what the inputs really were in the last period; by default, what the last call returned.
        """
        return self._core.step(to_vector(y, "y"), to_vector(setpoints, "setpoints"), to_vector(applied, "applied"))

    def reset(self) -> None:
        """Forgets the past, so that the next step starts the estimate afresh."""
        self._core.reset()


class Policy:
    """A feedback controller, made by `solve` or `load`. States and inputs are in the problem's order and units."""

    def __init__(self, core: _core.Policy, solution: _core.Solution | None = None, title: str = "") -> None:
        self._core, self._solution, self._title = core, solution, title
        self._critic = core.critic()
        self.period = core.period
        self.states = tuple(core.problem.states)
        self.inputs = tuple(core.problem.inputs)

    def controller(self) -> Controller:
        """A new controller to run on the plant, one step in each `period`."""
        return Controller(self._core)

    @cached_property
    def _law(self) -> _core.Function:
        return self._core.law()

    def __call__(self, x: ArrayLike) -> Array:
        """The inputs for exact states along the last axis: shape (..., states) gives (..., inputs).

        This is the law at the nominal set point with no load. Its inputs are within their limits for every x, and are
        the trim where x is not finite.
        """
        return _apply(self._law, x, len(self.inputs))

    def value(self, x: ArrayLike) -> Array:
        """The learned cost to go: shape (..., states) gives (...). It holds only within the ranges."""
        return _apply(self._critic, x, 1)[..., 0]

    @property
    def problem(self) -> dict[str, Any]:
        """The problem that it solves, with every range and trim filled in."""
        return dict(json.loads(self._core.problem.json()))

    @property
    def rejection(self) -> str | None:
        """Why it failed its checks, or None if it passed."""
        return self._core.rejection or None

    @property
    def summary(self) -> dict[str, Any]:
        """What `hjb solve --json` prints. `print(policy)` gives it as text."""
        return dict(json.loads(self._checked().json()))

    def report(self, path: Path) -> None:
        """Writes the verdict and its charts as one HTML page."""
        self._checked().report(path, self._title)

    def save(self, path: Path) -> None:
        """Writes the policy file that `load` and the command read."""
        self._core.save(path)

    def export(
        self, path: Path, *, name: str | None = None, float32: bool = False, keep_rejected: bool = False
    ) -> ExportSize:
        """Writes the controller as source that needs nothing of hjb: .h is C99, .py is Python and .m is MATLAB."""
        return ExportSize(*self._core.export(path, name or "", float32, keep_rejected))

    def __repr__(self) -> str:
        mark = ", REJECTED" if self.rejection else ""
        return f"<hjb.Policy ({', '.join(self.states)}) -> ({', '.join(self.inputs)}){mark}>"

    def __str__(self) -> str:
        return self._solution.text().rstrip() if self._solution else repr(self)

    def __reduce__(self) -> tuple[Callable[[str], "Policy"], tuple[str]]:
        return _parse, (self._core.text(),)

    def _checked(self) -> _core.Solution:
        if self._solution is None:
            raise InputError("a loaded policy, or a learner's, has no summary or report: hjb.check gives it both")
        return self._solution


def load(path: Path, *, keep_rejected: bool = False) -> Policy:
    """Reads a policy file. One that is marked as rejected raises `Refusal`, unless `keep_rejected`."""
    return trusted(Policy(_core.Policy.load(path)), keep_rejected)


def core_of(policy: Policy, name: str) -> _core.Policy:
    """`name` is the argument that it was given for."""
    if not isinstance(policy, Policy):
        raise InputError(f"`{name}` must be a Policy, not {policy!r}: hjb.load reads one from a file")
    return policy._core


def trusted(policy: Policy, keep_rejected: bool) -> Policy:
    if policy.rejection and not keep_rejected:
        refusal = Refusal(policy.rejection)
        refusal.policy = policy
        raise refusal
    return policy


def _parse(text: str) -> Policy:
    return Policy(_core.Policy.parse(text))


def _apply(function: _core.Function, x: ArrayLike, width: int) -> Array:
    states = to_array(x, "x")
    results = np.empty((*states.shape[:-1], width))
    function.apply(states, results)
    return results
