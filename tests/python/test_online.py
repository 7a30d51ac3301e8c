"""The online learner."""

import json

import numpy as np
import pytest

import hjb


def drive(learner, x, steps):
    """The pendulum, by Euler's method at the learner's step."""
    for _ in range(steps):
        (u,) = learner.step(x)
        assert abs(u) <= 15
        x = x + 1e-3 * np.array([x[1], 9.81 * np.sin(x[0]) - 0.1 * x[1] + u])
    return x


def test_it_balances_a_plant_in_python_and_resumes_exactly(pendulum, policy, tmp_path):
    learner = hjb.Learner(pendulum, warm_start=policy)
    x = drive(learner, np.array([0.8, 0]), 1000)
    learner.save(tmp_path / "learner.json")
    resumed = hjb.Learner.resume(pendulum, tmp_path / "learner.json")
    last = drive(learner, x, 4000)
    np.testing.assert_array_equal(drive(resumed, x, 4000), last)
    assert abs(last).max() < 0.02
    assert learner.status == "ok"
    assert learner.weights == resumed.weights
    assert 0 <= learner.value < 0.1


def test_a_rigs_policy_adapts_and_gives_a_policy(root, tmp_path):
    problem = root / "data/heater.toml"
    learner = hjb.Learner(problem, warm_start=hjb.load(root / "tests/core/policy_format_2.json"))
    assert learner.period == 2
    run = learner.run(setpoints=[("temperature", 100, 60)], loads=[("power", 5, 400)])
    assert run.trace.x[-1, 0] == pytest.approx(100, abs=0.05)
    assert run.trace.gain_factors[-1] == learner.gain_factors == pytest.approx(1, abs=0.1)
    run.report(tmp_path / "report.html")
    assert learner.policy().export(tmp_path / "oven.h").memory_bytes < 2000
    assert 0 <= learner.step([100, np.nan, 20], [100])[0] <= 100


def test_errors_name_arguments_and_not_options(root, pendulum, policy, log, tmp_path):
    cart = {"state": [{"name": "x"}], "input": [{"name": "u"}], "cost": {"state": "x^2"}}
    for call, argument in [
        (lambda: hjb.Learner(pendulum).run([1]), "`x0`"),
        (lambda: hjb.Learner(cart), "`warm_start`"),
        (lambda: hjb.solve(pendulum, log, samples=100), "`samples`"),
        (lambda: hjb.solve(root / "data/heater.toml", period=0), "`period`"),
        (lambda: policy.export(tmp_path / "law.py", float32=True), "`float32`"),
        (lambda: policy.export(tmp_path / "2.h"), "`name`"),
        (lambda: hjb.Learner(pendulum, warm_start="policy.json"), "`warm_start` must be a Policy"),
        (lambda: hjb.check(pendulum, "policy.json"), "`policy` must be a Policy"),
        (lambda: hjb.Learner(pendulum).run([0.1, 0], 1.5), "`episodes`"),
        (lambda: hjb.solve(pendulum, seed=-1), "`seed`"),
        (lambda: hjb.solve(pendulum, threads=2**40), "`threads`"),
        (lambda: hjb.record(pendulum, noise="some"), "`noise`"),
        (lambda: hjb.simulate(pendulum, policy, loads={"torque": 1}), "`loads`"),
        (lambda: policy.controller().step([0, [1]]), "`y`"),
    ]:
        with pytest.raises(hjb.InputError, match=argument) as caught:
            call()
        assert "--" not in str(caught.value)
    with pytest.raises(hjb.InputError, match=r"a--name\.csv"):
        hjb.solve(pendulum, "a--name.csv")


def test_a_bad_state_gets_a_safe_input(pendulum):
    learner = hjb.Learner(pendulum)
    assert learner.step([np.nan, 0]) == pytest.approx(0)
    assert learner.status == "bad_state"
    assert learner.restart() == pytest.approx(0)
    with pytest.raises(hjb.InputError, match="2 readings"):
        learner.step([1, 2, 3])


def test_episodes_are_those_of_the_command(root, command, tmp_path):
    problem = root / "data/lee_choi.toml"
    run = hjb.Learner(problem).run([-5, 5], 2)
    assert run.summary == json.loads(command("online", problem, "--x0=-5,5", "--episodes=2", "--json"))
    assert run.trace.x[0].tolist() == [-5, 5]
    assert run.trace.u.shape == (len(run.trace.t), 1)
    run.report(tmp_path / "report.html")
    assert "lee_choi.toml" in (tmp_path / "report.html").read_text()


def test_a_run_that_goes_wrong_says_so():
    problem = {
        "state": [{"name": "x", "range": [-1, 1], "dynamics": "x + u"}],
        "input": [{"name": "u", "range": [-0.5, 0.5]}],
        "cost": {"state": "x^2"},
    }
    with pytest.raises(hjb.Refusal, match="diverged") as caught:
        hjb.Learner(problem).run([0.9])
    assert caught.value.episodes.trace.x.max() > 2
    with pytest.warns(RuntimeWarning, match="did not settle"):
        hjb.Learner(problem | {"online": {"duration": 0.01}}).run([0.4])
