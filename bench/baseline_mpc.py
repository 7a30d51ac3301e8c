#!/usr/bin/env python3
"""What a rig would run in place of an exported controller: linear MPC by OSQP, warm-started.

The plant is a cart-pole about its upright position, sampled at 50 Hz, with a horizon of 50 steps and a limited force.
It prints microseconds a step: of the calls from Python, and of OSQP's own solver alone.

    baseline_mpc.py [--runs 20]
"""

import argparse
import json
import time
from typing import Any

import numpy as np
import osqp
from scipy import linalg, sparse

Array = Any
CART_KG, POLE_KG, POLE_METRES, GRAVITY = 1.0, 0.1, 0.5, 9.81
PERIOD_SECONDS, HORIZON, STEPS, MOST_FORCE = 0.02, 50, 200, 10.0
STATE_COST, INPUT_COST = np.diag([1.0, 0.1, 10.0, 0.1]), np.array([[0.01]])
START_RANGE = np.array([0.5, 0.5, 0.25, 0.5])  # position, speed, angle, rate
STATES = len(START_RANGE)


def sampled_plant() -> tuple[Array, Array]:
    rates = np.zeros((STATES + 1, STATES + 1))  # of the state and a held force
    rates[0, 1] = rates[2, 3] = 1
    rates[1, [2, 4]] = np.array([-POLE_KG * GRAVITY, 1]) / CART_KG
    rates[3, [2, 4]] = np.array([(CART_KG + POLE_KG) * GRAVITY, -1]) / (CART_KG * POLE_METRES)
    step = linalg.expm(PERIOD_SECONDS * rates)
    return step[:STATES, :STATES], step[:STATES, STATES:]


class Mpc:
    """The unknowns are the states along the horizon, then the forces. The first constraints fix the first state."""

    def __init__(self, a: Array, b: Array) -> None:
        terminal = linalg.solve_discrete_are(a, b, STATE_COST, INPUT_COST)
        cost = sparse.block_diag([STATE_COST] * HORIZON + [terminal] + [INPUT_COST] * HORIZON)
        of_states = sparse.kron(sparse.eye(HORIZON + 1, k=-1), a) - sparse.eye((HORIZON + 1) * STATES)
        of_forces = sparse.kron(sparse.eye(HORIZON + 1, HORIZON, k=-1), b)
        constraints = sparse.bmat([[of_states, of_forces], [None, sparse.eye(HORIZON)]], format="csc")
        cost = sparse.triu(cost, format="csc")
        for matrix in (cost, constraints):
            matrix.eliminate_zeros()
        self.upper = np.concatenate([np.zeros((HORIZON + 1) * STATES), np.full(HORIZON, MOST_FORCE)])
        self.lower = -self.upper
        self.solver = osqp.OSQP()
        self.solver.setup(cost, np.zeros(cost.shape[0]), constraints, self.lower, self.upper, verbose=False)

    def step(self, x: Array) -> tuple[float, float]:
        """The force, and the solver's own seconds."""
        self.lower[:STATES] = self.upper[:STATES] = -x
        self.solver.update(l=self.lower, u=self.upper)
        result = self.solver.solve(raise_error=True)
        return float(np.clip(result.x[-HORIZON], -MOST_FORCE, MOST_FORCE)), result.info.solve_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    a, b = sampled_plant()
    controller = Mpc(a, b)
    call_seconds, solver_seconds, last_angles = [], [], []
    for x in START_RANGE * np.random.default_rng(1).uniform(-1, 1, (runs, STATES)):
        for _ in range(STEPS):
            start = time.perf_counter()
            force, seconds = controller.step(x)
            call_seconds.append(time.perf_counter() - start)
            solver_seconds.append(seconds)
            x = a @ x + b[:, 0] * force
        last_angles.append(abs(x[2]))
    result = {
        "engine": f"osqp {osqp.__version__}",
        "steps": len(call_seconds),
        "median_us": 1e6 * np.median(call_seconds),
        "worst_us": 1e6 * max(call_seconds),
        "solver_median_us": 1e6 * np.median(solver_seconds),
        "largest_last_angle": max(last_angles),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
