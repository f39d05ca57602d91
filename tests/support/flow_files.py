"""Reading of saved flow files."""

from mobile_agent.flows.syntax.parser import strip_hints


def read_flow_steps(path):
    """Return the text of each step in the flow file `path`, without its number and hints."""
    lines = strip_hints(path.read_text(encoding="utf-8")).splitlines()
    return [line.partition(" ")[2] for line in lines if not line.startswith("#")]
