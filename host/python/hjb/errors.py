"""The exceptions: one for each exit status of the command."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hjb.online import Episodes
    from hjb.policy import Policy


class Error(Exception):
    """Any failure of hjb."""


class MachineError(Error, RuntimeError):
    """The machine failed: a device, memory or a disk."""


class InputError(Error, ValueError):
    """Bad usage or input. The message names the place and the mend."""


class Refusal(Error):
    """No controller can be trusted. The message says why, and what to record next."""

    policy: "Policy | None" = None
    """The rejected policy, with its summary and report, if the work got that far."""

    episodes: "Episodes | None" = None
    """The online run that diverged."""

    def __reduce__(self) -> tuple[type["Refusal"], tuple[object, ...]]:
        return type(self), self.args  # between processes, the message alone travels
