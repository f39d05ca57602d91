"""The calling convention of the emulated programs: their signature, arguments and result."""

from collections.abc import Callable
from typing import NamedTuple

from mobile_agent.virtual.phone_state import PhoneState


class CommandResult(NamedTuple):
    stdout: bytes = b""
    stderr: bytes = b""
    exit_code: int = 0


type Program = Callable[[PhoneState, list[str], bytes], CommandResult]  # (state, arguments, stdin)


def make_output(*lines: str) -> CommandResult:
    """Return a successful result with `lines` on stdout."""
    return CommandResult("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def make_error(*lines: str, exit_code: int = 1) -> CommandResult:
    """Return a result with `lines` on stderr."""
    return CommandResult(stderr=make_output(*lines).stdout, exit_code=exit_code)


def get_option_value(arguments: list[str], name: str) -> str | None:
    """Return the argument that follows `name`, or None if there is none."""
    return arguments[arguments.index(name) + 1] if name in arguments[:-1] else None
