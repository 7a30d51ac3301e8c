import subprocess
from pathlib import Path

import pytest

import hjb

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def pendulum():
    return ROOT / "data/pendulum.toml"


@pytest.fixture(scope="session")
def log(pendulum):
    return hjb.record(pendulum, rows=5000)


@pytest.fixture(scope="session")
def policy(pendulum, log):
    return hjb.solve(pendulum, log)


@pytest.fixture(scope="session")
def command():
    """Runs the program, and returns what it printed."""
    return lambda *words: subprocess.run([ROOT / "build/hjb", *words], check=True, stdout=subprocess.PIPE).stdout
