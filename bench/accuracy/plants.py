"""With every state logged in many short runs, how near the optimum is the exported `controller(x, u)`?

Each reference cost in plants.json is the least that trajectory optimisation found from that initial state.
"""

import json
import math
import subprocess
from pathlib import Path

from harness import Entry, c_expression, run_c, solve, table

REFUSED = 3  # the exit status


def plant_header(plant: Entry) -> str:
    """The plant as the C definitions that plant.c expects."""
    states, inputs = plant["states"], plant["inputs"]
    arrays = {
        "SETPOINT": [s["setpoint"] for s in states],
        "LOW": [s["range"][0] for s in states],
        "HIGH": [s["range"][1] for s in states],
        "FLOOR": [s.get("floor", -1e300) for s in states],
        "IS_ANGLE": [int(s.get("angle", False)) for s in states],
        "TRIM": [i["trim"] for i in inputs],
        "MIN_INPUT": [i["range"][0] for i in inputs],
        "MAX_INPUT": [i["range"][1] for i in inputs],
        "WEIGHT": [i["weight"] for i in inputs],
        "GAIN": [k for row in plant["lqr_gain"] for k in row],
    }
    rates = [s["dynamics"] for s in states] + [plant["state_cost"]]
    names = {s["name"]: f"{array}[{i}]" for array, group in (("x", states), ("u", inputs)) for i, s in enumerate(group)}
    return "\n".join(
        [
            f"enum {{ STATES = {len(states)}, INPUTS = {len(inputs)} }};",
            f"static const double STEP = {plant['step']}, HORIZON = {plant['horizon']};",
            f'static const char HEADER[] = "{",".join(["t"] + [s["name"] for s in states + inputs])}";',
            *(f"static const double {name}[] = {{{', '.join(map(str, v))}}};" for name, v in arrays.items()),
            "static void plant(const double* x, const double* u, double* rate) {",
            *(f"  rate[{i}] = {c_expression(text, names)};" for i, text in enumerate(rates)),
            "}",
            "",
        ]
    )


def problem_file(plant: Entry) -> str:
    lines = []
    for state in plant["states"]:
        lines += table("state", state, ["name", "range", "setpoint", "angle", "rate_of"])
    for control in plant["inputs"]:
        lines += table("input", control, ["name", "range", "weight", "trim"])
    return "\n".join([*lines, "[cost]", f"state = {json.dumps(plant['state_cost'])}", ""])


def measure(hjb: str, plant: Entry, noise: float, seed: int, folder: Path) -> tuple[float, float]:
    """The mean % of cost above the optimum, NaN if the log is refused, and the seconds that solving took."""
    (folder / "plant.h").write_text(plant_header(plant))
    log = run_c("plant.c", "RECORD", folder, noise, seed, 1)
    try:
        seconds = solve(hjb, problem_file(plant), log, folder)
    except subprocess.CalledProcessError as error:
        if error.returncode != REFUSED:
            raise
        return math.nan, 0
    cases = plant["cases"]
    costs = run_c("plant.c", "SIMULATE", folder, *(x for case in cases for x in case["x0"])).split()
    ratios = [float(cost) / case["reference_cost"] for cost, case in zip(costs, cases, strict=True)]
    return 100 * (sum(ratios) / len(ratios) - 1), seconds


def worst(results: list[tuple[float, float]]) -> float:
    return max((gap for gap, _ in results), key=lambda gap: (math.isnan(gap), gap))


def row(hjb: str, plant: Entry, seeds: range, folder: Path) -> list[str]:
    clean, noisy = ([measure(hjb, plant, noise, seed, folder) for seed in seeds] for noise in (0, 0.01))
    slowest = max(seconds for _, seconds in clean + noisy)
    gaps = ["refused" if math.isnan(gap) else f"{gap:.2g}%" for gap in (worst(clean), worst(noisy))]
    return [str(len(plant["states"])), *gaps, f"{slowest:.1f} s"]


HEADINGS = ["plant", "states", "gap, clean", "gap, noisy", "time"]
