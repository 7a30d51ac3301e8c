"""Near-optimal feedback controllers from logs, within the actuators' limits.

policy = hjb.solve("problem.toml", "log.csv")
controller = policy.controller()
u = controller.step(y, setpoints)
"""

from hjb._core import version as __version__
from hjb.errors import Error, InputError, MachineError, Refusal
from hjb.offline import Model, Simulation, check, fit, record, simulate, solve
from hjb.online import Episodes, Learner, Trace
from hjb.policy import Controller, ExportSize, Policy, load

__all__ = [
    "Controller",
    "Episodes",
    "Error",
    "ExportSize",
    "InputError",
    "Learner",
    "MachineError",
    "Model",
    "Policy",
    "Refusal",
    "Simulation",
    "Trace",
    "__version__",
    "check",
    "fit",
    "load",
    "record",
    "simulate",
    "solve",
]
