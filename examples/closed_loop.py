"""Learns to balance a pendulum from a log of a python-control plant, then closes the loop around that plant."""

from typing import Any

import control
import numpy as np
from numpy.typing import NDArray

import hjb

Array = NDArray[np.float64]
LIMIT = 8.0  # N m

# All that hjb is told. It holds no dynamics.
PROBLEM = {
    "state": [
        {"name": "angle", "range": [-0.6, 0.6], "angle": True},
        {"name": "rate", "range": [-1, 1], "rate_of": "angle"},
    ],
    "input": [{"name": "torque", "range": [-LIMIT, LIMIT], "weight": 0.5}],
    "cost": {"state": "10*angle^2 + rate^2"},
}


def swing(t: float, x: Array, u: Array, params: Any) -> list[float]:
    return [x[1], 9.81 * np.sin(x[0]) - 0.1 * x[1] + u[0]]


def experiment(pendulum: Any, rng: np.random.Generator) -> dict[str, Array]:
    """A short run from a random state. Each torque is held until the next row, as a digital controller holds it."""
    step, rows = 0.01, 50
    torque = rng.uniform(-LIMIT, LIMIT, rows // 5).repeat(5)
    x = [rng.uniform([-0.6, -1], [0.6, 1])]
    for u in torque[:-1]:
        midpoint = x[-1] + step / 2 * pendulum.dynamics(0, x[-1], [u])
        x.append(x[-1] + step * pendulum.dynamics(0, midpoint, [u]))
    angle, rate = np.transpose(x)
    return {"t": np.linspace(0, step * (rows - 1), rows), "angle": angle, "rate": rate, "torque": torque}


def main() -> None:
    pendulum = control.nlsys(swing, inputs=["torque"], states=["angle", "rate"], outputs=["angle", "rate"])
    rng = np.random.default_rng(1)
    policy = hjb.solve(PROBLEM, [experiment(pendulum, rng) for _ in range(100)])
    print(policy)

    controller = control.nlsys(
        None, lambda t, _, x, params: policy(x), inputs=list(policy.states), outputs=list(policy.inputs)
    )
    loop = control.interconnect([pendulum, controller], inputs=[], outputs=["angle", "rate", "torque"])
    response = control.input_output_response(loop, np.linspace(0, 6, 301), initial_state=[0.6, 0.5])
    angle, _, torque = response.outputs
    print(f"\nangle    from {angle[0]:.2f} to {angle[-1]:.5f} rad")
    print(f"torque   at most {abs(torque).max():.3f} of {LIMIT} N m")


if __name__ == "__main__":
    main()
