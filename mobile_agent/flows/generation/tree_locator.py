"""Makes the locator of a step that was recorded from pixels alone valid on a screen with a UI tree too."""

from collections.abc import Callable

from mobile_agent.flows.replay.errors import StepMismatchError
from mobile_agent.flows.replay.locator import compute_target_checksum, find_element_at, resolve_locator
from mobile_agent.flows.syntax.commands import GESTURE_VERBS, Command
from mobile_agent.flows.syntax.hints import OcrLocator
from mobile_agent.flows.syntax.quoting import BUILTIN_VARIABLES
from perception.screen import Element, Point, Screen

_MAX_POINT_ERROR = 0.03  # fraction of the screen's short side


def adapt_locator_to_tree(
    command: Command, tree_screen: Screen, point: Point, create_command: Callable[[Screen, Element | None], Command]
) -> Command:
    """Return `command` if it also resolves to `point` on `tree_screen`, the same screenshot merged with its UI tree.

    Otherwise return the result of `create_command` for `tree_screen`, with `command` as its `ocr` hint.
    """
    element = find_element_at(tree_screen, point)
    if not tree_screen.tree or _resolves_to_point(tree_screen, command, element, point):
        return command
    tree_command = create_command(tree_screen, element)
    if not _resolves_to_point(tree_screen, tree_command, element, point):
        return command
    ocr_locator = OcrLocator(
        of=compute_target_checksum(tree_command, BUILTIN_VARIABLES),
        label=command.subject,
        neighbor=command.neighbor,
        selector=command.selector,
        hints=command.hints,
    )
    return tree_command.with_hints(ocr=ocr_locator)


def _resolves_to_point(screen: Screen, command: Command, element: Element | None, point: Point) -> bool:
    """Return whether `command` resolves to a point near `point` or, unless it is a gesture, inside `element`."""
    try:
        resolved_point = resolve_locator(screen, command, BUILTIN_VARIABLES).point
    except StepMismatchError:
        return False
    if max(abs(resolved_point[axis] - point[axis]) for axis in (0, 1)) <= min(screen.size) * _MAX_POINT_ERROR:
        return True
    return command.verb not in GESTURE_VERBS and element is not None and element.box.contains(resolved_point)
