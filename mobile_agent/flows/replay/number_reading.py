"""Extraction of the number that a `Get the number in ...` step returns."""

from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.syntax.commands import Command
from perception.query.numbers import NumberError, parse_number


def extract_number(text: str, prefix: str, command: Command) -> str:
    """Return the number in plain notation. A number without a value, such as "1.234" or "9:30", stays as written."""
    try:
        number = parse_number(text, prefix)
    except NumberError as error:
        raise StepMismatchError(f'{error}; select a number with after "...", or use Get content of') from None
    return number.text.replace(".", ",") if number.has_decimal_comma and command.keeps_decimal_comma else number.text
