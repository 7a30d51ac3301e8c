"""The exceptions: one for each exit status of the command."""

from typing import Any


class Error(Exception):
    """Any failure of hjb."""


class MachineError(Error, RuntimeError):
    """The machine failed: a device, memory or a disk."""


class InputError(Error, ValueError):
    """Bad usage or input. The message names the place and the remedy."""


class Refusal(Error):
    """No controller can be trusted. The message says why, and what to record next."""

    policy: Any = None
    """The rejected `Policy`, with its summary and report, if the work got that far."""

    episodes: Any = None
    """The `Episodes` of an online run that diverged."""

    def __reduce__(self) -> tuple[type["Refusal"], tuple[object, ...]]:
        return type(self), self.args  # between processes, the message alone travels
