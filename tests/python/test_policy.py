"""Solving, and what a policy does."""

import json
import pickle
import runpy

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import solve_continuous_are

import hjb

RNG = np.random.default_rng(1)


def linear_problem():
    return {
        "parameters": {"k": np.float32(2)},
        "state": [
            {"name": "p", "range": np.array([-1, 1]), "dynamics": "v"},
            {"name": "v", "range": (-2, 2), "dynamics": "k*p - v + force"},
        ],
        "input": [{"name": "force", "range": [-np.inf, np.inf], "weight": 0.5, "trim": None}],
        "cost": {"state": "3*p^2 + v^2"},
    }


def test_a_linear_plant_gets_the_riccati_solution():
    b = np.array([[0], [1]])
    p = solve_continuous_are([[0, 1], [2, -1]], b, np.diag([3, 1]), 0.5)
    policy = hjb.solve(linear_problem())
    x = RNG.uniform(-1, 1, (100, 2))
    np.testing.assert_allclose(policy(x), -x @ p @ b / 0.5, atol=0.01)
    np.testing.assert_allclose(policy.value(x), np.einsum("ki,ij,kj->k", x, p, x), rtol=0.01, atol=1e-3)
    assert hjb.solve(policy.problem)(x) == pytest.approx(policy(x))


def test_it_is_what_the_command_learns(pendulum, policy, command, tmp_path):
    command("record", pendulum, "--rows=5000", "-o", tmp_path / "log.npy")
    printed = json.loads(command("solve", pendulum, tmp_path / "log.npy", "-o", tmp_path / "p.json", "--json", "-q"))
    x = RNG.uniform(-1, 1, (10, 2))
    np.testing.assert_array_equal(hjb.load(tmp_path / "p.json")(x), policy(x))
    assert policy.summary["linear_gain"] == printed["linear_gain"]
    assert str(policy).startswith("verdict  passed")


@pytest.mark.parametrize("shape", [(), (0,), (1,), (11,), (12,), (64,), (65,), (3, 5, 7), (50_021,)])
def test_a_batch_is_its_states_one_by_one(policy, shape):
    x = RNG.standard_cauchy((*shape, 2))
    x.reshape(-1)[1::11] = np.resize([np.nan, np.inf, -1e300, -np.inf], x.reshape(-1)[1::11].size)
    u = policy(np.asfortranarray(x))
    assert u.shape == (*shape, 1)
    assert policy.value(x).shape == shape
    assert np.all(abs(u) <= 15)
    assert np.all(u[~np.isfinite(x).all(axis=-1)] == policy.problem["input"][0]["trim"])
    moderate = (abs(x) < 1e3).all(axis=-1)
    np.testing.assert_allclose(u[moderate], np.reshape([policy(row) for row in x[moderate]], (-1, 1)), atol=1e-7)


@pytest.mark.parametrize("x", [1.0, [1, 2, 3], np.zeros((2, 100)), []])
def test_states_of_the_wrong_shape_are_refused(policy, x):
    with pytest.raises(hjb.InputError, match="last axis must hold the 2 states"):
        policy(x)


def test_a_lone_state_may_be_a_plain_number():
    state = {"name": "x", "range": [-1, 1], "dynamics": "u"}
    policy = hjb.solve({"state": [state], "input": [{"name": "u"}], "cost": {"state": "x^2"}})
    assert policy(0.5) == policy.controller().step(0.5) == pytest.approx([-0.5], rel=0.01)


def test_it_saves_pickles_and_exports(policy, tmp_path):
    policy.save(tmp_path / "policy.json")
    policy.export(tmp_path / "law.py", name="balance")
    exported = runpy.run_path(tmp_path / "law.py")["balance"]
    for copy in hjb.load(str(tmp_path / "policy.json")), pickle.loads(pickle.dumps(policy)), exported:
        assert copy([0.3, -1]) == pytest.approx(policy([0.3, -1]), rel=1e-12)
    policy.export(tmp_path / "law.h", float32=True)
    assert "const float x[]" in (tmp_path / "law.h").read_text()


def test_a_controller_tracks_a_rig_that_was_fitted_from_one_run(root, tmp_path):
    heater = root / "data/heater.toml"
    log = hjb.record(heater, rows=4000, noise=0.001)
    model = hjb.fit(heater, log)
    assert model.summary["input_delays"][0] == 8
    assert np.std(model.predict(log)["temperature"] - log["temperature"]) < 1

    policy = hjb.solve(heater, log)
    policy.export(tmp_path / "oven.py")
    exported = runpy.run_path(tmp_path / "oven.py")
    controller, memory = policy.controller(), exported["oven_memory"]()
    temperature, element, powers = 20.0, 20.0, [0.0] * 4
    for _ in range(1000):
        y = [temperature, np.nan, 15]
        powers.append(controller.step(y, [100], powers[-1:])[0])
        assert exported["oven_step"](memory, y, [100], powers[-2:-1]) == pytest.approx(powers[-1], abs=1e-6)
        flow = (element - temperature) / 40
        element += controller.period * (0.035 * powers[-5] - flow - 7e-11 * ((element + 273) ** 4 - 288**4))
        temperature += controller.period * (flow + (15 - temperature) / 160)
    assert temperature == pytest.approx(100, abs=0.05)

    run = hjb.simulate(heater, policy, setpoints=[("temperature", 60, 10)], loads=[("power", 5, 500)])
    assert run.settled
    assert run.x[-1, 0] == pytest.approx(60, abs=0.05)
    with pytest.raises(hjb.InputError, match="3 readings"):
        controller.step([1.0])


def test_a_loaded_policy_gets_a_report_from_check(pendulum, policy, tmp_path):
    loaded = pickle.loads(pickle.dumps(policy))
    with pytest.raises(hjb.InputError, match="check"):
        loaded.report(tmp_path / "report.html")
    checked = hjb.check(pendulum, loaded, hjb.record(pendulum, rows=5000, seed=2))
    checked.report(tmp_path / "report.html")
    assert checked.summary["passed"]
    assert "pendulum.toml" in (tmp_path / "report.html").read_text()


def test_simulation_agrees_with_scipy(pendulum, log):
    policy = hjb.solve(pendulum, log, period=0)

    def rates(t, x):
        return [x[1], 9.81 * np.sin(x[0]) + policy(x)[0] - 0.1 * x[1]]

    run = hjb.simulate(pendulum, policy, [0.8, 0], duration=5)
    np.testing.assert_allclose(
        run.x, solve_ivp(rates, (0, run.t[-1]), [0.8, 0], t_eval=run.t, rtol=1e-9, atol=1e-9).y.T, atol=1e-5
    )
    np.testing.assert_allclose(run.u, policy(run.x), atol=1e-12)
    assert run.settled
    assert run.cost == run.cost_so_far[-1] == pytest.approx(policy.value([0.8, 0]), rel=0.1)


def test_a_rejected_policy_must_be_asked_for_at_every_step(pendulum, policy, log, tmp_path):
    reversed_motor = log | {"torque": -log["torque"]}
    with pytest.raises(hjb.Refusal) as caught:
        hjb.check(pendulum, policy, reversed_motor)
    assert caught.value.policy.summary["refusal"] == str(caught.value) == str(pickle.loads(pickle.dumps(caught.value)))

    rejected = hjb.check(pendulum, policy, reversed_motor, keep_rejected=True)
    rejected.save(tmp_path / "rejected.json")
    with pytest.raises(hjb.Refusal):
        hjb.load(tmp_path / "rejected.json")
    with pytest.raises(hjb.Refusal):
        rejected.export(tmp_path / "law.h")
    assert hjb.load(tmp_path / "rejected.json", keep_rejected=True).rejection == str(caught.value)
    assert not (tmp_path / "law.h").exists()


def test_a_log_that_shows_nothing_is_refused(pendulum, log):
    with pytest.raises(hjb.Refusal):
        hjb.solve(pendulum, log | {"torque": RNG.uniform(-15, 15, len(log["t"]))})


def test_failures_are_python_exceptions_that_name_the_cause(pendulum, policy):
    with pytest.raises(ValueError, match="did you mean 'cost'"):
        hjb.solve(linear_problem() | {"costs": {}})
    with pytest.raises(hjb.InputError, match="cannot read"):
        hjb.solve("no such \udcff.toml")
    with pytest.raises(hjb.InputError, match="unknown method"):
        hjb.solve(pendulum, method="fast")
    with pytest.raises(hjb.InputError, match="whole number"):
        hjb.record(pendulum, rows=0.5)
    with pytest.raises(hjb.MachineError, match="cannot write"):
        policy.save("/dev/full")
