"""From one long log of a rig's real sensors under its PID, how near an expert is the exported `controller_step`?

The expert is nonlinear MPC with an extended Kalman filter, on the true equations and tuned on this very scenario.
rigs.json has its cost, and those of the best PID and of linear MPC on a model identified from the same kind of log.
"""

import json
from pathlib import Path

from harness import Entry, c_expression, run_c, solve, table

CHANGES = [(0.85, 0), (1.15, 0), (1, 1)]  # a factor on the inputs' effect, and further rows of delay


def signals(rig: Entry) -> list[Entry]:
    """What the controller reads: the sensors, then the measured loads."""
    measured = [{**d, "value": d["name"], "range": [-d["size"], d["size"]]} for d in rig["loads"] if d.get("measured")]
    return [*rig["sensors"], *measured]


def rig_header(rig: Entry) -> str:
    """The rig as the C definitions that rig.c expects."""
    read, inputs, loads, pid = signals(rig), rig["inputs"], rig["loads"], rig["pid"]
    groups = {"x": rig["states"], "u": [i["name"] for i in inputs], "d": [d["name"] for d in loads]}
    names = {name: f"{array}[{i}]" for array, group in groups.items() for i, name in enumerate(group)}
    sizes = {
        "STATES": len(rig["states"]),
        "SIGNALS": len(read),
        "INPUTS": len(inputs),
        "LOADS": len(loads),
        "DELAY": rig["delay"],
        "SEGMENTS": len(rig["scenario"]),
        "SEGMENT_ROWS": rig["segment_rows"],
        "LOG_ROWS": rig["log"]["rows"],
        "LOG_HOLD": rig["log"]["hold"],
        "PROBE_HOLD": rig["log"]["probe_hold"],
    }
    arrays = {
        **{key.upper(): [s.get(key, 0) for s in read] for key in ("noise", "quantum", "weight")},
        "SPAN": [s["range"][1] - s["range"][0] for s in read],
        "TRACKED": [int("track" in s) for s in read],
        "INPUT_WEIGHT": [i["weight"] for i in inputs],
        "RATE_LIMIT": [i.get("rate_limit", 1e300) for i in inputs],
        "LOAD_SIZE": [d["size"] for d in loads],
        "LOAD_MEASURED": [int(d.get("measured", False)) for d in loads],
        **{
            name: [v for segment in rig["scenario"] for v in segment[key]]
            for name, key in {
                "SETPOINTS": "setpoints",
                "LOAD": "loads",
                "REST_STATE": "rest_state",
                "REST_SIGNAL": "rest_signals",
                "REST_INPUT": "rest_inputs",
            }.items()
        },
    }
    for end, prefix in enumerate(("MIN", "MAX")):
        arrays[f"{prefix}_COMMAND"] = [i["range"][end] for i in inputs]
        arrays[f"{prefix}_SETPOINT"] = [s["track"][end] for s in read if "track" in s]
        arrays[f"{prefix}_SIGNAL"] = [s.get("limit", [-1e300, 1e300])[end] for s in read]
    gains = [k for key in "pid" for row in pid[key] for k in row] + [pid["filter"], pid["ramp"]]
    return "\n".join(
        [
            "enum { " + ", ".join(f"{name} = {size}" for name, size in sizes.items()) + " };",
            f"static const double PERIOD = {rig['period']};",
            f'static const char HEADER[] = "{",".join(["t"] + [s["name"] for s in read + inputs])}";',
            *(f"static const double {name}[] = {{{', '.join(map(str, v))}}};" for name, v in arrays.items()),
            f"static double PID_GAINS[] = {{{', '.join(map(str, gains))}}};",
            "static void rates(const double* x, const double* u, const double* d, double* rate) {",
            *(f"  rate[{i}] = {c_expression(text, names)};" for i, text in enumerate(rig["states"].values())),
            "}",
            "static void sensors(const double* x, const double* d, double* y) {",
            *(f"  y[{i}] = {c_expression(s['value'], names)};" for i, s in enumerate(read)),
            "}",
            "static void integrate(double* x, const double* u, const double* d) {",
            f"  const double h = PERIOD / {rig['substeps']}, offset[] = {{0, 0.5, 0.5, 1}}, weight[] = {{1, 2, 2, 1}};",
            f"  for (int step = 0; step < {rig['substeps']}; ++step) {{",
            "    double rate[STATES] = {0}, sum[STATES] = {0}, y[STATES];",
            "    for (int stage = 0; stage < 4; ++stage) {",
            "      for (int i = 0; i < STATES; ++i) y[i] = x[i] + offset[stage] * h * rate[i];",
            "      rates(y, u, d, rate);",
            "      for (int i = 0; i < STATES; ++i) sum[i] += weight[stage] * rate[i];",
            "    }",
            "    for (int i = 0; i < STATES; ++i) x[i] += h / 6 * sum[i];",
            "  }",
            "}",
            "",
        ]
    )


def problem_file(rig: Entry) -> str:
    lines = []
    for signal in signals(rig):
        kind = "disturbance" if signal.get("measured") else "state"
        lines += table(kind, signal, ["name", "range", "setpoint", "track", "limit"])
    for control in rig["inputs"]:
        lines += table("input", control, ["name", "range", "weight", "rate_limit"])
    cost = " + ".join(f"{s['weight']}*({s['name']} - {s['setpoint']})^2" for s in rig["sensors"] if s["weight"])
    return "\n".join([*lines, "[cost]", f"state = {json.dumps(cost)}", ""])


def simulate(folder: Path, seeds: int, gain: float = 1, delay: int = 0) -> tuple[float, float]:
    """The mean cost over seeds of the noise, and the largest offset as a share of a range."""
    lines = [line.split() for line in run_c("rig.c", "SIMULATE", folder, seeds, gain, delay).splitlines()]
    return sum(float(line[0]) for line in lines) / seeds, max(float(line[1]) for line in lines)


def measure(hjb: str, rig: Entry, seed: int, folder: Path) -> tuple[float, float, float, float]:
    """The cost, the offset, the worst changed rig's cost over the first, and the seconds that solving took."""
    (folder / "rig.h").write_text(rig_header(rig))
    seconds = solve(hjb, problem_file(rig), run_c("rig.c", "RECORD", folder, seed, 1), folder)
    cost, offset = simulate(folder, 3)
    return cost, offset, max(simulate(folder, 1, *change)[0] for change in CHANGES) / cost, seconds


def row(hjb: str, rig: Entry, seeds: range, folder: Path) -> list[str]:
    costs, offsets, changed, seconds = zip(*(measure(hjb, rig, seed, folder) for seed in seeds), strict=True)

    def gap(cost: float) -> str:
        return f"{round(100 * (cost / rig['expert_cost'] - 1))}%"

    own = f"{gap(min(costs))} to {gap(max(costs))}"
    return [
        own,
        gap(rig["pid_cost"]),
        gap(rig["linear_mpc_cost"]),
        f"{100 * max(offsets):.2f}%",
        f"{max(changed):.2f}",
        f"{max(seconds):.1f} s",
    ]


HEADINGS = ["rig", "hjb", "PID", "linear MPC", "offset", "changed rig", "time"]
