#!/usr/bin/env python3
"""The work of `hjb bench --workload steps` as a skilled JAX user would write it: closed-loop runs and their costates.

The plant is a quadrotor, and the actor a cubic of 454 terms for each of four inputs, evaluated in every Runge-Kutta
stage. It prints microseconds for one step of one run, and two answers that hjb must match. It uses a GPU if JAX does.

    baseline_steps.py [--runs 2048]
"""

import argparse
import itertools
import json
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Array = Any
STATES, INPUTS, TERMS, STEPS, REPEATS = 12, 4, 454, 62, 5
STEP_SECONDS, TRIM, MOST_THRUST = 0.037, 2.4525, 4.0
SCALE = np.array([1.25, 1.25, 1.25, 0.45, 0.45, 0.6, 1.5, 1.5, 1.5, 3.5, 3.5, 1])[:, None]
STATE_COST = (4, 4, 4, 1, 1, 1, 1, 1, 1, 0.1, 0.1, 0.1)
LQR_GAIN = np.array(
    [
        [1.41, 0, -1, 0, 3.271, -0.5, 1.201, 0, -0.866, 0, 0.462, -0.387],
        [0, 1.41, -1, -3.271, 0, 0.5, 0, 1.201, -0.866, -0.462, 0, 0.387],
        [-1.41, 0, -1, 0, -3.271, -0.5, -1.201, 0, -0.866, 0, -0.462, -0.387],
        [0, -1.41, -1, 3.271, 0, 0.5, 0, -1.201, -0.866, 0.462, 0, 0.387],
    ]
)
PAIRS = list(itertools.combinations_with_replacement(range(STATES), 2))


def scattered(rows: int, columns: int) -> Array:
    return np.sin(np.arange(rows * columns, dtype=float) ** 2).reshape(rows, columns)


def quadrotor(x: Array, f: Array) -> list[Array]:
    sin, cos = jnp.sin(x[3:6]), jnp.cos(x[3:6])
    p, q, r = x[9], x[10], x[11]
    thrust, turn = f[0] + f[1] + f[2] + f[3], q * sin[0] + r * cos[0]
    return [
        *x[6:9],
        p + turn * jnp.tan(x[4]),
        q * cos[0] - r * sin[0],
        turn / cos[1],
        thrust * (cos[0] * sin[1] * cos[2] + sin[0] * sin[2]),
        thrust * (cos[0] * sin[1] * sin[2] - sin[0] * cos[2]),
        thrust * cos[0] * cos[1] - 9.81,
        -0.8 * q * r + 20 * (f[1] - f[3]),
        0.8 * p * r + 20 * (f[2] - f[0]),
        2 * (f[0] - f[1] + f[2] - f[3]),
    ]


def rates(y: Array, weights: Array) -> Array:
    """y has a row for each state and one for the cost, and a column for each run."""
    z = y[:STATES] / SCALE
    stretch = jnp.sqrt(1 + (z * z).sum(0) / 4)
    z = z / stretch
    squares = jnp.concatenate([z[i] * z[i:] for i in range(STATES)])
    cubes = jnp.concatenate([z[i] * squares[PAIRS.index((i, i)) :] for i in range(STATES)])
    v = stretch * (weights[:, :12] @ z + weights[:, 12:90] @ squares + weights[:, 90:] @ cubes)
    room = jnp.where(v > 0, MOST_THRUST - TRIM, TRIM)
    share = jnp.tanh(v / room)
    effort = 2 * room**2 * (v / room * share + jnp.log1p(-share * share) / 2)
    cost = sum(weight * y[i] ** 2 for i, weight in enumerate(STATE_COST)) + effort.sum(0)
    return jnp.stack([*quadrotor(y, TRIM + room * share), cost])


def total_cost(nudges: Array, start: Array, weights: Array) -> Array:
    """Its gradient with respect to `nudges`, which are zero, is the costate at every step."""

    def step(y: Array, nudge: Array) -> tuple[Array, None]:
        y = y + nudge
        a = rates(y, weights)
        b = rates(y + STEP_SECONDS / 2 * a, weights)
        c = rates(y + STEP_SECONDS / 2 * b, weights)
        d = rates(y + STEP_SECONDS * c, weights)
        return y + STEP_SECONDS / 6 * (a + 2 * b + 2 * c + d), None

    return jax.lax.scan(jax.checkpoint(step), start, nudges)[0][STATES].sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=2048)
    runs = parser.parse_args().runs
    jax.config.update("jax_enable_x64", True)
    start = np.vstack([SCALE * scattered(runs, STATES).T / 2, np.zeros(runs)])
    weights = 1e-3 * scattered(INPUTS, TERMS)
    weights[:, :STATES] += LQR_GAIN * SCALE.T
    arguments = jax.device_put((np.zeros((STEPS, *start.shape)), start, weights))
    result = {"engine": "jax", "device": jax.devices()[0].platform, "runs": runs}

    def measure(name: str, function: Callable[..., Array]) -> Array:
        wall, processor = [], []
        for _ in range(REPEATS):
            wall_start, processor_start = time.perf_counter(), time.process_time()
            answer = function(*arguments).block_until_ready()
            wall.append(time.perf_counter() - wall_start)
            processor.append(time.process_time() - processor_start)
        result[f"{name}_us"] = 1e6 * min(wall) / runs / STEPS
        result[f"{name}_processor_us"] = 1e6 * min(processor) / runs / STEPS
        return np.asarray(answer)

    result["mean_cost"] = float(measure("forward", jax.jit(total_cost))) / runs
    costates = measure("with_costates", jax.jit(jax.grad(total_cost)))
    result["costate_norm"] = float(np.linalg.norm(costates[0, :STATES])) / runs**0.5
    print(json.dumps(result))


if __name__ == "__main__":
    main()
