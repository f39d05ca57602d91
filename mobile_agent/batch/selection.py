"""Selects the tasks of a suite by tag and by name."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mobile_agent.batch.definitions import TaskDefinition, parse_tags
from mobile_agent.errors import UsageError

_MIN_TYPO_SIMILARITY = 0.8


@dataclass(frozen=True)
class Selection:
    """A task is selected if it has one of `tags`, none of `excluded_tags`, and one of `names` in its name."""

    tags: frozenset[str] = frozenset()  # an empty `tags` or `names` matches every task
    excluded_tags: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()

    @classmethod
    def parse_options(
        cls, tags: Iterable[str] = (), excluded_tags: Iterable[str] = (), names: Iterable[str] = ()
    ) -> Selection:
        """Return the selection for the values of --tag, --exclude-tag and --name."""
        if not all(name.strip() for name in names):
            raise UsageError("--name is empty. Give a part of a task's name, or omit the option.")
        return cls(
            _parse_tag_option("--tag", tags),
            _parse_tag_option("--exclude-tag", excluded_tags),
            frozenset(map(_normalize_name, names)),
        )

    def __str__(self) -> str:
        """Return the equivalent options in a canonical order. The ID of a batch directory hashes this text."""
        options = (("--tag", self.tags), ("--exclude-tag", self.excluded_tags), ("--name", self.names))
        return " ".join(f"{option} {value}" for option, values in options for value in sorted(values))

    def includes_task(self, task: TaskDefinition) -> bool:
        has_name = not self.names or any(name in _normalize_name(task.name) for name in self.names)
        return has_name and bool(not self.tags or self.tags & task.tags) and not self.excluded_tags & task.tags

    def check_matches(self, tasks: Sequence[TaskDefinition], show_notice: Callable[[str], None]) -> None:
        """Raise `UsageError` if the selection, or one of its tags or names, matches none of `tasks`."""
        known_tags = sorted({tag for task in tasks for tag in task.tags})
        tag_listing = f"The tags are: {', '.join(known_tags)}." if known_tags else "Tag a flow with: # tags: smoke"
        for tag in sorted(self.tags.difference(known_tags)):
            raise UsageError(f"--tag {tag} matches no task. {tag_listing}")
        for tag in sorted(self.excluded_tags.difference(known_tags)):
            # A script may exclude a tag that is currently unused, but a typo would run the tasks that it was to skip.
            if close_tags := difflib.get_close_matches(tag, known_tags, 1, _MIN_TYPO_SIMILARITY):
                raise UsageError(f"--exclude-tag {tag} matches no task. Write {close_tags[0]}, or omit the option.")
            show_notice(f"--exclude-tag {tag} matches no task. {tag_listing}")
        for name in sorted(self.names):
            if not any(name in _normalize_name(task.name) for task in tasks):
                raise UsageError(f"--name {name} matches no task. Give a part of a task's name or relative path.")
        if not any(map(self.includes_task, tasks)):
            raise UsageError(f"No task matches {self}, so there is nothing to run. Remove one of these options.")


def _parse_tag_option(option: str, values: Iterable[str]) -> frozenset[str]:
    tag_sets = [parse_tags(value) for value in values]
    if not all(tag_sets):
        raise UsageError(f"{option} is empty. Give a tag, or omit the option.")
    return frozenset().union(*tag_sets)


def _normalize_name(name: str) -> str:
    return name.casefold().replace("\\", "/")
