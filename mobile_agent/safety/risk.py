"""The kinds of risk, and the finding that the classifier reports."""

from typing import NamedTuple

from mobile_agent.safety.lexicon import COMMAND_KINDS

RISK_KINDS = (*COMMAND_KINDS, "install", "consent", "command", "unreadable", "flagged")
PAYMENT_RISK_KINDS = ("pay", "transfer")


class Risk(NamedTuple):
    kind: str  # one of RISK_KINDS
    evidence: str  # the text on the screen that shows the risk, or a description of the cause
    reason: str = ""  # how `evidence` relates to the element, such as "the dialog says"
    is_emergency: bool = False  # a call that needs approval even if the instruction asks for it
