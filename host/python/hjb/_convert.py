"""Python's dicts, arrays and data frames, in the forms that the library takes."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hjb import _core
from hjb.errors import InputError


class Frame(Protocol):
    """A data frame, as of pandas or Polars."""

    @property
    def columns(self) -> Any: ...


Array: TypeAlias = NDArray[np.float64]
Path: TypeAlias = str | os.PathLike[str]
Problem: TypeAlias = Path | Mapping[str, Any]
Log: TypeAlias = Path | NDArray[Any] | Mapping[str, ArrayLike] | Frame
Logs: TypeAlias = Log | Iterable[Log]
Change: TypeAlias = tuple[str, float, float]


def to_problem(problem: Problem) -> _core.Problem:
    if isinstance(problem, str | os.PathLike):
        return _core.Problem.load(problem)
    return _core.Problem.from_json(json.dumps(_as_json(problem)))


def title_of(problem: Problem) -> str:
    return "" if isinstance(problem, Mapping) else _printable(os.path.basename(problem))


def to_array(values: ArrayLike, name: str) -> Array:
    """Here and below, `name` is the argument that the value was given for."""
    try:
        return np.ascontiguousarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers: {error}") from None


def to_vector(values: ArrayLike, name: str) -> Array:
    return to_array(values, name).ravel()


def to_number(value: float, name: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"`{name}` must be a number, not {value!r}") from None


def to_count(value: float, name: str, bits: int = 31) -> int:
    """Lets a count be written as 1e6. The library holds it in so many bits."""
    if not to_number(value, name).is_integer() or not 0 <= int(value) < 2**bits:
        raise InputError(f"`{name}` must be a whole number from 0 to 2^{bits} - 1, not {value}")
    return int(value)


def to_seed(seed: int) -> int:
    return to_count(seed, "seed", 64)


def to_changes(changes: Iterable[Change], name: str) -> list[Change]:
    try:
        return [(str(signal), float(value), float(time)) for signal, value, time in changes]
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be a list of (name, value, time), not {changes!r}") from None


def to_sources(logs: Logs | None, problem: _core.Problem) -> "list[_core._Source]":
    if logs is None:
        return []
    if isinstance(logs, str | np.ndarray | Mapping) or hasattr(logs, "columns") or not isinstance(logs, Iterable):
        return [_source(logs, "the log", problem)]
    sources = [_source(log, f"logs[{k}]", problem) for k, log in enumerate(logs)]
    if not sources:
        raise InputError("the list of logs is empty; to use the declared dynamics, leave it out")
    return sources


def _printable(name: object) -> str:
    return str(name).encode(errors="replace").decode()


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _source(log: Any, name: str, problem: _core.Problem) -> "_core._Source":
    if isinstance(log, str | os.PathLike):
        return log
    columns = _columns(log)
    if not columns or any(np.ndim(column) != 1 for _, column in columns):
        raise InputError(
            f"{name} must be a path, a data frame, a dict of one-dimensional arrays, or an array with a row for each "
            "sample"
        )
    headings, raw = zip(*columns, strict=True)
    kinds, values = zip(*(_numbers(column, problem) for column in raw), strict=True)
    is_plain = headings == tuple(range(len(headings)))
    return name, [] if is_plain else [_printable(heading) for heading in headings], kinds, values


def _columns(log: Any) -> list[tuple[object, Any]]:
    """Each heading with its values. A plain array's headings count from 0."""
    if isinstance(log, np.ndarray):
        if log.dtype.names:
            return [(name, log[name]) for name in log.dtype.names]
        return list(enumerate(log.T)) if log.ndim == 2 else []
    if isinstance(log, Mapping):
        return list(log.items())
    if not hasattr(log, "columns"):
        return []
    if not hasattr(log, "index"):
        return [(name, log[name]) for name in log.columns]
    index = _index_columns(log.index)
    return [*index.items(), *((name, column) for name, column in log.items() if name not in index)]


def _index_columns(index: Any) -> dict[object, Any]:
    """The levels of a pandas index that have a name, or hold dates or durations."""
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    return {level.name or "index": level for level in levels if level.name or level.dtype.kind in "Mm"}


def _numbers(column: Any, problem: _core.Problem) -> tuple[_core.Kind, Array]:
    """A column as doubles, with NaN for each missing value."""
    if not hasattr(getattr(column, "dtype", None), "kind"):
        column = np.asarray(column)
    kind = column.dtype.kind
    if kind in "Mm":
        stamps = np.asarray(column, f"{kind}8[ns]")
        # Counting from the first stamp keeps the digits that a double would lose.
        origin = stamps[np.isnat(stamps).argmin()] if len(stamps) else stamps
        return _core.Kind.seconds, (stamps - origin) / np.timedelta64(1, "s")
    if kind != "c":
        with suppress(TypeError, ValueError):
            return _core.Kind.numbers, np.require(_unmasked(column), float, ["ALIGNED", "ENSUREARRAY"])
    codes = np.zeros(len(column))
    if problem.has_run_column:
        labels = np.asarray(column).astype(str)
        codes[1:] = np.cumsum(labels[1:] != labels[:-1])
    return _core.Kind.labels, codes


def _unmasked(column: Any) -> Any:
    if hasattr(column, "isna"):
        return column.to_numpy(float, na_value=np.nan)
    return column.astype(float).filled(np.nan) if hasattr(column, "filled") else column
