"""When a rig's inputs change their effect, how does `hjb online --stream` do beside the policy that it started from?

    python3 bench/accuracy/online.py build/hjb

Each cell has the cost under the fixed policy, then under the learner, over that of the fixed policy on the rig as it
was logged. The learner starts afresh in each run, so its cost includes its learning.
"""

import json
import math
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from harness import HERE, Entry, run_c, solve
from rigs import problem_file, rig_header, simulate

RIGS = ["heater", "tanks", "servo", "dryer", "maglev", "reactor", "cartpole"]
GAINS = [1, 0.6, 1.5, 2.2]


def row(hjb: str, rig: Entry, fixed: Path, streamed: Path) -> list[str]:
    for folder in fixed, streamed:
        (folder / "rig.h").write_text(rig_header(rig))
    solve(hjb, problem_file(rig), run_c("rig.c", "RECORD", fixed, 1, 1), fixed)
    shutil.copy(HERE / "stream_controller.h", streamed / "controller.h")
    command = [hjb, "online", str(fixed / "problem.toml"), "--warm-start", str(fixed / "policy.json"), "--stream"]
    os.environ["STREAM"] = shlex.join(command)
    nominal, _ = simulate(fixed, 1)

    def ratio(folder: Path, gain: float) -> str:
        cost, _ = simulate(folder, 1, gain)
        return f"{cost / nominal:.2f}" if math.isfinite(cost) else "lost"

    return [f"{ratio(fixed, gain)} → {ratio(streamed, gain)}" for gain in GAINS]


def main() -> None:
    hjb = str(Path(sys.argv[1]).resolve())
    rigs = json.loads((HERE / "rigs.json").read_text())
    print("| rig |", " | ".join(f"effect times {gain}" for gain in GAINS), "|\n|---" + "|---" * len(GAINS) + "|")
    with tempfile.TemporaryDirectory() as fixed, tempfile.TemporaryDirectory() as streamed:
        for name in RIGS:
            print(f"| `{name}` |", " | ".join(row(hjb, rigs[name], Path(fixed), Path(streamed))), "|", flush=True)


if __name__ == "__main__":
    main()
