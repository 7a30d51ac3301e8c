"""A learned controller."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hjb import _core
from hjb._convert import Array, Path
from hjb.errors import InputError, Refusal


class Policy:
    """A feedback law u(x), made by `solve` or `load`. States and inputs are in the problem's order and units."""

    def __init__(self, core: _core.Policy, solution: _core.Solution | None = None, title: str = "") -> None:
        self._core, self._solution, self._title = core, solution, title
        self._controller, self._critic = core.controller(), core.critic()
        self.states = tuple(core.problem.states)
        self.inputs = tuple(core.problem.inputs)

    def __call__(self, x: ArrayLike) -> Array:
        """The inputs for states along the last axis: shape (..., states) gives (..., inputs).

        They are within their limits for every x, and are the trim where x is not finite.
        """
        return _apply(self._controller, x, len(self.inputs))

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
    ) -> None:
        """Writes the controller as source that needs nothing of hjb: .h is C99, .py is Python and .m is MATLAB."""
        self._core.export(path, name or "", float32, keep_rejected)

    def __repr__(self) -> str:
        mark = ", REJECTED" if self.rejection else ""
        return f"<hjb.Policy ({', '.join(self.states)}) -> ({', '.join(self.inputs)}){mark}>"

    def __str__(self) -> str:
        return self._solution.text().rstrip() if self._solution else repr(self)

    def __reduce__(self) -> tuple[Callable[[str], "Policy"], tuple[str]]:
        return _parse, (self._core.text(),)

    def _checked(self) -> _core.Solution:
        if self._solution is None:
            raise InputError("a loaded policy has no summary or report: hjb.check gives it new ones")
        return self._solution


def load(path: Path, *, keep_rejected: bool = False) -> Policy:
    """Reads a policy file. One that is marked as rejected raises `Refusal`, unless `keep_rejected`."""
    return trusted(Policy(_core.Policy.load(path)), keep_rejected)


def trusted(policy: Policy, keep_rejected: bool) -> Policy:
    if policy.rejection and not keep_rejected:
        refusal = Refusal(policy.rejection)
        refusal.policy = policy
        raise refusal
    return policy


def _parse(text: str) -> Policy:
    return Policy(_core.Policy.parse(text))


def _apply(function: _core.Function, x: ArrayLike, width: int) -> Array:
    states = np.ascontiguousarray(x, float)
    results = np.empty((*states.shape[:-1], width))
    function.apply(states, results)
    return results
