#!/usr/bin/env python3
"""Measures hjb's controllers on true plants, and prints the tables of docs/performance.md. It needs a C compiler."""

import argparse
import json
import tempfile
from pathlib import Path

import plants
import rigs
from harness import HERE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="rigs and plants; by default all")
    parser.add_argument("--hjb", default="build/hjb")
    parser.add_argument("--logs", type=int, default=3, help="how many logs of each to try")
    args = parser.parse_args()
    parts = [(part, json.loads((HERE / f"{part.__name__}.json").read_text())) for part in (rigs, plants)]
    known = [name for _, entries in parts for name in entries]
    if unknown := set(args.names) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")

    with tempfile.TemporaryDirectory() as folder:
        for part, entries in parts:
            chosen = [name for name in entries if name in (args.names or known)]
            if chosen:
                print(f"\n| {' | '.join(part.HEADINGS)} |\n|{'---|' * len(part.HEADINGS)}")
            for name in chosen:
                cells = part.row(args.hjb, entries[name], range(1, args.logs + 1), Path(folder))
                print(f"| {' | '.join([name, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
