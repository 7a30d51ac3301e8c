"""What both parts of the benchmark share: true plants as C, and hjb run as a user runs it."""

import ast
import json
import subprocess
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
Entry = dict[str, Any]


def c_expression(text: str, names: dict[str, str]) -> str:
    symbols = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.USub: "-", ast.UAdd: "+"}

    def emit(node: ast.expr) -> str:
        match node:
            case ast.Constant(int(value) | float(value)):
                return repr(float(value))
            case ast.Name(name):
                return names[name]
            case ast.UnaryOp(op, operand):
                return f"({symbols[type(op)]}{emit(operand)})"
            case ast.BinOp(left, ast.Pow(), right):
                return f"pow({emit(left)}, {emit(right)})"
            case ast.BinOp(left, op, right):
                return f"({emit(left)} {symbols[type(op)]} {emit(right)})"
            case ast.Call(ast.Name(function), [argument]):
                return f"{function}({emit(argument)})"
        raise ValueError(f"unsupported expression: {text}")

    return emit(ast.parse(text.replace("^", "**"), mode="eval").body)


def table(name: str, entry: Entry, keys: list[str]) -> list[str]:
    """The lines of a problem file's table."""
    return [f"[[{name}]]", *(f"{key} = {json.dumps(entry[key])}" for key in keys if key in entry), ""]


def run_c(source: str, role: str, folder: Path, *arguments: object) -> str:
    """Compiles one of the C programs here against the headers in `folder`, and gives what it prints."""
    program = folder / role.lower()
    subprocess.run(
        ["cc", "-std=c99", "-O2", f"-D{role}", f"-I{folder}", HERE / source, "-lm", "-o", program], check=True
    )
    return subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def solve(hjb: str, problem: str, log: str, folder: Path) -> float:
    """Leaves controller.h in `folder`, and returns the seconds that solving took."""
    (folder / "problem.toml").write_text(problem)
    (folder / "log.csv").write_text(log)
    policy = folder / "policy.json"
    start = time.perf_counter()
    subprocess.run(
        [hjb, "solve", "-q", folder / "problem.toml", folder / "log.csv", "-o", policy],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    seconds = time.perf_counter() - start
    subprocess.run([hjb, "export", policy, "-o", folder / "controller.h"], check=True, stdout=subprocess.DEVNULL)
    return seconds
