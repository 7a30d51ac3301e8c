"""Takes the `tclab` heater board from a step test to a running controller, and plots it beside PI.

    pip install tclab matplotlib
    python tclab_heater.py            # writes tclab.svg

It uses the package's simulator. On a real board, replace `Board` by calls to `tclab.TCLab`, once a second.
"""

import random
from collections.abc import Callable

import numpy as np
import tclab
from matplotlib.figure import Figure
from numpy.typing import NDArray

import hjb

Array = NDArray[np.float64]
Controller = Callable[[float, float], float]  # (temperature, set point) -> power
POWER_WEIGHT = 0.002

# All that hjb is told: one thermometer and one heater.
PROBLEM = {
    "state": [{"name": "temperature", "setpoint": 50, "track": [35, 65]}],
    "input": [{"name": "power", "range": [0, 100], "weight": POWER_WEIGHT}],
    "cost": {"state": "(temperature - 50)^2"},
}


class Board:
    """The simulator, a second at a time."""

    def __init__(self, seed: int) -> None:
        random.seed(seed)  # of its thermometer's noise
        self._lab = tclab.TCLabModel(synced=False)
        self._lab.tlast = self._time = 0

    def temperature(self) -> float:
        return float(self._lab.T1)

    def heat(self, power: float, neighbour: float = 0) -> None:
        self._lab.Q1(power)
        self._lab.Q2(neighbour)
        self._time += 1
        self._lab.update(self._time)


def step_test() -> dict[str, Array]:
    """An hour of steps in the power."""
    board = Board(seed=0)
    powers = np.random.default_rng(0).uniform(0, 100, 30).repeat(120)
    temperatures = []
    for power in powers:
        temperatures.append(board.temperature())
        board.heat(power)
    return {"t": np.arange(len(powers), dtype=float), "temperature": np.array(temperatures), "power": powers}


def pi_controller(gain: float = 10, integral_time: float = 100) -> Controller:
    """The integral stops while the heater is at a limit."""
    integral = 0.0

    def step(temperature: float, setpoint: float) -> float:
        nonlocal integral
        error = setpoint - temperature
        wanted = gain * error + integral
        if 0 < wanted < 100:
            integral += gain * error / integral_time
        return min(max(wanted, 0), 100)

    return step


def learned_controller(policy: hjb.Policy) -> Controller:
    controller = policy.controller()
    return lambda temperature, setpoint: float(controller.step([temperature], [setpoint])[0])


def trial(controller: Controller, setpoints: Array) -> Array:
    """The temperature and the power in each second. In the last quarter, the board's other heater is a load."""
    board = Board(seed=1)
    rows = []
    for second, setpoint in enumerate(setpoints):
        temperature = board.temperature()
        power = controller(temperature, setpoint)
        board.heat(power, neighbour=80 if second > 0.75 * len(setpoints) else 0)
        rows.append((temperature, power))
    return np.array(rows)


def main() -> None:
    policy = hjb.solve(PROBLEM, step_test())
    print(policy)

    setpoints = np.repeat([45.0, 60.0, 50.0, 50.0], 600)
    figure = Figure(figsize=(8, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    above.plot(setpoints, "k:", label="set point")
    for name, controller in {"PI": pi_controller(), "hjb": learned_controller(policy)}.items():
        temperature, power = trial(controller, setpoints).T
        above.plot(temperature, label=name)
        below.plot(power, linewidth=0.7)
        error = setpoints - temperature
        print(f"{name:<8} rms error {np.sqrt(np.mean(error**2)):.2f}, final offset {np.mean(error[-100:]):.2f} degrees")
    above.set_ylabel("temperature, °C")
    above.legend()
    below.set(xlabel="seconds", ylabel="power, %")
    figure.savefig("tclab.svg")


if __name__ == "__main__":
    main()
