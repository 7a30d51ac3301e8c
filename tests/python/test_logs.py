"""Every form of one log gives the same controller."""

import numpy as np
import pandas as pd
import pytest

import hjb

X = np.random.default_rng(1).uniform(-1, 1, (20, 2))
EPOCH = pd.Timestamp("2024-03-31 00:59:59.9", tz="UTC")  # the clocks of Berlin jump just after


@pytest.fixture(scope="module")
def frame(pendulum):
    return pd.DataFrame(hjb.record(pendulum, rows=3000, step=0.01))


@pytest.fixture(scope="module")
def solve(pendulum):
    return lambda logs, problem=pendulum: hjb.solve(problem, logs, method="direct", degree=2)(X)


@pytest.fixture(scope="module")
def expected(solve, frame):
    return pytest.approx(solve(frame), rel=1e-5)


def durations(frame):
    return pd.to_timedelta(frame.t, unit="s")


def runs(frame):
    return (frame.t.diff() < 0).cumsum()


FORMS = {
    "array": lambda f: np.ascontiguousarray(f),
    "big-endian array": lambda f: f.to_numpy().astype(">f8"),
    "frame without names": lambda f: pd.DataFrame(f.to_numpy()),
    "packed records": lambda f: f.assign(flag=np.int8(1)).to_records(index=False),
    "dict of lists": lambda f: f.to_dict("list"),
    "columns in any order, with text": lambda f: f.iloc[:, ::-1].assign(note="ok", day=EPOCH, z=1j),
    "numbers as text": lambda f: f.astype(str),
    "nullable": lambda f: f.convert_dtypes(),
    "time index": lambda f: f.set_index("t"),
    "time index that is also a column": lambda f: f.set_index("t", drop=False),
    "dates": lambda f: f.assign(t=(EPOCH + durations(f)).dt.tz_convert("Europe/Berlin")),
    "dates under any name": lambda f: f.drop(columns="t").assign(stamp=(EPOCH + durations(f)).dt.tz_localize(None)),
    "date index without a name": lambda f: f.drop(columns="t").set_index(
        pd.DatetimeIndex(EPOCH + durations(f)).rename(None)
    ),
    "durations named as milliseconds": lambda f: f.drop(columns="t").assign(time_ms=durations(f)),
    "list of frames": lambda f: [run for _, run in f.groupby(runs(f))],
    "generator of arrays": lambda f: (run.to_numpy() for _, run in f.groupby(runs(f))),
    "index of two levels": lambda f: f.assign(run=runs(f)).set_index(["run", "t"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_form(solve, frame, expected, form):
    assert solve(FORMS[form](frame)) == expected


def test_paths_and_frames_mix(solve, frame, expected, tmp_path):
    early = runs(frame) < runs(frame).max() / 2
    frame[early].to_csv(tmp_path / "early.csv")
    assert solve([tmp_path / "early.csv", frame[~early]]) == expected


def test_text_marks_runs(solve, policy, frame, expected):
    problem = policy.problem | {"log": {"period": 0.01, "run": "trial"}}
    del problem["input"][0]["trim"]
    assert solve(frame.drop(columns="t").assign(trial="run " + runs(frame).astype(str)), problem) == expected


def test_missing_values_of_every_kind_are_dropped(solve, frame):
    lost = frame.index % 500 == 0
    expected = pytest.approx(solve(frame.assign(angle=frame.angle.mask(lost))), rel=1e-5)
    assert solve(frame.assign(angle=frame.angle.astype("Float64").mask(lost))) == expected
    assert solve(frame.assign(angle=frame.angle.astype(object).mask(lost, pd.NA))) == expected
    without_rows = pytest.approx(solve(frame[~lost]), rel=1e-5)
    assert solve(frame.assign(t=(EPOCH + durations(frame)).mask(lost))) == without_rows
    assert solve(dict(frame.items()) | {"angle": np.ma.array(frame.angle.mask(lost, 99), mask=lost)}) == expected


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.assign(rate="fast"), "'rate' does not hold real numbers"),
        (lambda f: f.assign(angle=f.angle + 1j), "'angle' does not hold real numbers"),
        (lambda f: f.rename(columns={"angle": "angel"}), "did you mean 'angel'"),
        (lambda f: pd.concat([f, f.angle], axis=1), "both 'angle' and 'angle'"),
        (lambda f: [f, f.drop(columns="t")], r"logs\[1\]: no column is named t"),
        (lambda f: dict(f.items()) | {"angle": [1, 2]}, "differ in length"),
        (lambda f: f.to_numpy().T, "a row for each sample"),
        (lambda f: f.t.to_numpy(), "a row for each sample"),
        (lambda f: f.iloc[:0].assign(t=durations(f).iloc[:0]), "no two usable rows"),
        (lambda f: [], "empty"),
        (lambda f: 3, "must be a path"),
    ],
)
def test_bad_logs_are_explained(solve, frame, spoil, message):
    with pytest.raises(hjb.InputError, match=message):
        solve(spoil(frame))
