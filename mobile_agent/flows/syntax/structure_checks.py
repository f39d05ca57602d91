"""Finds the lines that would be misread: an invalid header, a title that may be a step, an assertion inside a goal."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from mobile_agent.flows.syntax.commands import BLOCK_VERBS
from mobile_agent.flows.syntax.control_lines import is_block_header, is_condition, is_control_line, is_loop
from mobile_agent.flows.syntax.parser import Flow, FlowLine, FlowProblem, parse_step_text

_HEADER_ADVICE = {
    r"end\b|结束": "A block ends where its indentation ends, so remove this line.",
    r"for ?(?:each|every)|for \S+ in|每个|遍历": 'Write the list out: For each $name in "Ann", "Bob":',
    r"repeat|loop|retry|times|twice|while|until|重复|循环|[次遍]": (
        'Write Repeat 3 times: or Repeat until "Done" appears:'
    ),
    r"": 'Write a condition on a quoted text or a variable, such as If "Rate us" appears: or If $total > 10:',
}


def find_structure_problems(flow: Flow) -> Iterator[FlowProblem]:
    """Yield the problems of the flat lines of `flow`."""
    for line, next_line in zip_longest(flow.lines, flow.lines[1:]):
        is_first = line is flow.lines[0]
        may_be_title = is_first and flow.may_start_with_title
        is_goal = line.command.verb == "goal" and not line.command.is_quoted
        if is_goal and _governs_other_lines(line, next_line, may_be_title=may_be_title):
            advice = next(text for pattern, text in _HEADER_ADVICE.items() if re.search(pattern, line.text.lower()))
            yield line.create_problem(
                f"The flow cannot run, because {line} is a control line that code cannot evaluate. {advice} "
                'For a model, put the condition and its action in one goal: Goal: "If an ad appears, close it".'
                + (" If it is a title, put # before it." if is_first else "")
            )
        elif may_be_title:
            yield line.create_problem(
                f"It is ambiguous whether {line} is a title or a step. If it is a title, put # before it. "
                'If it is a step for a model, write it as Goal: "...".'
            )
        elif is_goal and (assertion := _find_absorbed_assertion(line)):
            yield line.create_problem(
                f"The goal on {line} continues over the next lines, so a model would receive the assertion "
                f"{assertion[:100]} as a part of it. If the first line is a heading, put # before it."
            )


def _governs_other_lines(line: FlowLine, next_line: FlowLine | None, *, may_be_title: bool) -> bool:
    # A goal that continues over several lines may end with a header.
    if is_block_header(line.text.rpartition("\n")[2]) or re.fullmatch(r"(?i)end ?(?:if|repeat|for|loop)", line.text):
        return True
    if next_line is None:
        return False
    is_indented = len(next_line.indentation.expandtabs(4)) > len(line.indentation.expandtabs(4))
    if is_indented and next_line.command.verb in BLOCK_VERBS and line.text.endswith((":", "：")):
        return True
    is_header = is_control_line(line.text) or (is_indented and is_loop(line.text))
    return is_header or ((is_indented or may_be_title) and is_condition(line.text))


def _find_absorbed_assertion(line: FlowLine) -> str:
    first_text, *other_texts = line.text.split("\n")
    for text in other_texts if first_text.endswith((":", "：")) else ():
        command = parse_step_text(text)
        if command.verb in ("assert", "compare", "check") and not command.is_tentative:
            return text
    return ""
