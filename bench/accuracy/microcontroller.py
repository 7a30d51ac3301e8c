"""The size and the instructions a step of the rigs' float32 controllers, on an emulated Cortex-M4F.

    python3 bench/accuracy/microcontroller.py build/hjb

Each controller is fed the first rows of the log that it was solved from. It needs gcc-arm-none-eabi and
qemu-system-arm.
"""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from harness import HERE, run_c, solve
from rigs import problem_file, rig_header

RIGS = ["dryer", "servo", "tanks", "cartpole"]
STEPS = 1000
COMPILER = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os", "-I."]
EMULATOR = ["qemu-system-arm", "-M", "mps2-an386", "-nographic", "-semihosting", "-icount", "shift=7"]
STEP_ALONE = """#include "controller.h"
controller_memory memory;
void step(const float* y, const float* setpoints, float* u) { controller_step(&memory, y, setpoints, u); }
"""


def run(folder: Path, *words: str | Path) -> str:
    return subprocess.run(
        words, cwd=folder, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ).stdout


def write_rows(folder: Path) -> None:
    problem = json.loads((folder / "policy.json").read_text())["problem"]
    read = problem["state"] + problem.get("disturbance", [])
    setpoints = [str(state.get("setpoint", 0)) for state in problem["state"] if "track" in state]
    with (folder / "log.csv").open() as file:
        log = list(csv.DictReader(file))[: STEPS + 1]
    cells: list[str] = []
    for before, now in pairwise(log):
        cells += [now.get(signal["name"], "NAN") for signal in read]
        cells += setpoints + [before[control["name"]] for control in problem["input"]]
    (folder / "rows.h").write_text(",".join(cells))


def measure(hjb: str, folder: Path) -> list[str]:
    """Of policy.json and log.csv in `folder`."""
    run(folder, hjb, "export", "policy.json", "-o", "controller.h", "--float32")
    write_rows(folder)
    board = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", str(HERE.parent / "cortex_m4.c")]
    run(folder, *COMPILER, *board, "-lm", "-o", "board.elf")
    thousand, *counts = (int(line.split()[0]) for line in run(folder, *EMULATOR, "-kernel", "board.elf").splitlines())
    if thousand != 1000:
        raise RuntimeError(f"the emulator counted {thousand} of 1000 instructions")

    (folder / "step.c").write_text(STEP_ALONE)
    run(folder, *COMPILER, "-fstack-usage", "-c", "step.c")
    run(folder, *COMPILER, "-nostartfiles", "-Wl,-e,step,--gc-sections", "step.o", "-lm", "-o", "step.elf")
    code, data, zeroed = map(int, run(folder, "arm-none-eabi-size", "step.elf").splitlines()[1].split()[:3])
    stack = sum(int(line.split("\t")[1]) for line in (folder / "step.su").read_text().splitlines())
    return [
        f"{statistics.median(counts):,.0f}",
        f"{max(counts):,}",
        f"{(code + data) / 1000:.1f} kB",
        f"{(data + zeroed) / 1000:.1f} kB",
        f"{stack} B",
    ]


def main() -> None:
    hjb = str(Path(sys.argv[1]).resolve())
    rigs = json.loads((HERE / "rigs.json").read_text())
    print("| controller | instructions a step: median | most | flash | RAM | stack |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        oven = HERE.parents[1] / "data/heater.toml"
        run(folder, hjb, "record", oven, "--rows", "5000", "--noise", "0.002", "-o", "log.csv")
        solve(hjb, oven.read_text(), (folder / "log.csv").read_text(), folder)
        print("| oven |", " | ".join(measure(hjb, folder)), "|", flush=True)
        for rig in RIGS:
            (folder / "rig.h").write_text(rig_header(rigs[rig]))
            solve(hjb, problem_file(rigs[rig]), run_c("rig.c", "RECORD", folder, 1, 1), folder)
            print(f"| {rig} |", " | ".join(measure(hjb, folder)), "|", flush=True)


if __name__ == "__main__":
    main()
