"""Near-optimal feedback controllers from logs, within the actuators' limits.

policy = hjb.solve("problem.toml", "log.csv")
u = policy(x)
"""

from hjb._core import version as __version__
from hjb.errors import Error, InputError, MachineError, Refusal
from hjb.offline import Simulation, check, record, simulate, solve
from hjb.online import Episodes, Learner, Trace
from hjb.policy import Policy, load

__all__ = [
    "Episodes",
    "Error",
    "InputError",
    "Learner",
    "MachineError",
    "Policy",
    "Refusal",
    "Simulation",
    "Trace",
    "__version__",
    "check",
    "load",
    "record",
    "simulate",
    "solve",
]
