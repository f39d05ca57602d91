"""Multi-page tasks on Gitea. Each starts on the dashboard of a signed-in user, and is judged through the API."""

from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any

from benchmarks.live_suite import gitea_state
from benchmarks.live_suite.case import CaseOptions, LiveCase, LiveTask
from benchmarks.live_suite.gitea_server import PASSWORD, USER_NAME, start_gitea
from benchmarks.live_suite.gitea_state import LABEL_COLORS, OPEN_ISSUES, ORGANIZATION, REPOSITORY, get_issue_number
from benchmarks.web_display.display import WebApp, WebDisplay
from benchmarks.web_display.page import BrowserPage
from perception.query.text_matching import find_whole_words

_FULL_NAME = f"{USER_NAME}/{REPOSITORY}"
_SIGN_IN_SCRIPT = """async ([user_name, password]) => {
  const form = new FormData(document.querySelector("#user_name").form);
  form.set("user_name", user_name);
  form.set("password", password);
  await fetch("/user/login", { method: "POST", body: new URLSearchParams(form), redirect: "manual" });
}"""


@dataclass(frozen=True)
class GiteaGoal:
    instruction: str
    # The entries of `read_state` that must change. The value None means that the entry must be removed.
    expected_changes: Mapping[str, Any] = field(default_factory=dict)
    expected_answer: str = ""

    def find_failure(self, initial_state: dict[str, Any], state: dict[str, Any], answer: str) -> str:
        expected_state = initial_state | dict(self.expected_changes)
        failures = [
            f"{key} is {state.get(key)!r}, expected {expected_state.get(key)!r}."
            for key in sorted(state | expected_state)
            if state.get(key) != expected_state.get(key)
        ]
        if self.expected_answer and not find_whole_words(self.expected_answer, answer):
            failures.append(f"The answer {answer!r} does not contain {self.expected_answer!r}.")
        return " ".join(failures)


def _describe_issue_changes(number: int, **values: Any) -> dict[str, Any]:
    return {f"{_FULL_NAME} issue {number} {name}": value for name, value in values.items()}


def add_file(random: Random) -> GiteaGoal:
    name, text = random.choice([("NOTES.txt", "Test on a tablet"), ("TODO.txt", "Translate the menu")])
    return GiteaGoal(
        f'In the {REPOSITORY} repository, commit a new file {name} with the text "{text}" to the main branch.',
        {f"{_FULL_NAME} file {name}": text},
    )


def assign_issue(random: Random) -> GiteaGoal:
    title, user = random.choice(OPEN_ISSUES), random.choice(gitea_state.COLLABORATORS)
    return GiteaGoal(
        f'In the {REPOSITORY} repository, assign the issue "{title}" to the user {user}.',
        _describe_issue_changes(get_issue_number(title), assignees=[user]),
    )


def close_issue(random: Random) -> GiteaGoal:
    title, comment = random.choice(OPEN_ISSUES), random.choice(["Fixed in the last build", "Cannot reproduce this"])
    return GiteaGoal(
        f'In the {REPOSITORY} repository, close the issue "{title}" with the comment "{comment}".',
        _describe_issue_changes(get_issue_number(title), state="closed", comments=[comment]),
    )


def create_issue(random: Random) -> GiteaGoal:
    title = random.choice(["Sunrise time is missing", "Show the pollen count", "Search ignores accents"])
    body = random.choice(["It happens on every start", "Several users asked for this"])
    return GiteaGoal(
        f'In the {REPOSITORY} repository, create an issue with the title "{title}" and the description "{body}".',
        _describe_issue_changes(get_issue_number(OPEN_ISSUES[-1]) + 1, title=title, body=body, state="open"),
    )


def create_milestone(random: Random) -> GiteaGoal:
    title, description = random.choice([("Spring release", "Radar and widgets"), ("Beta", "First public build")])
    return GiteaGoal(
        f'In the {REPOSITORY} repository, create the milestone "{title}" with the description "{description}".',
        {f"{_FULL_NAME} milestone {title}": ("open", description)},
    )


def create_repository(random: Random) -> GiteaGoal:
    name, description = random.choice([("tide-tables", "High and low water"), ("rain-alerts", "Push messages")])
    values = {
        "description": description,
        "private": True,
        "default_branch": "main",
        "has_issues": True,
        "watched": True,
    }
    return GiteaGoal(
        f'Create a private repository named {name} with the description "{description}".',
        {f"{USER_NAME}/{name} {key}": value for key, value in values.items()},
    )


def delete_label(random: Random) -> GiteaGoal:
    name = random.choice(list(LABEL_COLORS))
    return GiteaGoal(
        f'In the {REPOSITORY} repository, delete the label "{name}".', {f"{_FULL_NAME} label {name}": None}
    )


def edit_profile(random: Random) -> GiteaGoal:
    city, website = random.choice(["Lisbon", "Osaka", "Nairobi"]), f"https://example.com/{random.randrange(100)}"
    return GiteaGoal(
        f"In my profile settings, set the location to {city} and the website to {website}",
        {"user location": city, "user website": website},
    )


def find_fix_version(random: Random) -> GiteaGoal:
    title, version = random.choice(list(gitea_state.CLOSED_ISSUES.items()))
    return GiteaGoal(
        f'In which version was the closed issue "{title}" of the {REPOSITORY} repository fixed?',
        expected_answer=version,
    )


def label_issue(random: Random) -> GiteaGoal:
    title, labels = random.choice(OPEN_ISSUES), sorted(random.sample(list(LABEL_COLORS), 2))
    return GiteaGoal(
        f'In the {REPOSITORY} repository, add the labels "{labels[0]}" and "{labels[1]}" to the issue "{title}".',
        _describe_issue_changes(get_issue_number(title), labels=labels),
    )


def rename_issue(random: Random) -> GiteaGoal:
    title, new_title = random.choice(OPEN_ISSUES), random.choice(["Needs a second look", "Postponed until May"])
    return GiteaGoal(
        f'In the {REPOSITORY} repository, change the title of the issue "{title}" to "{new_title}".',
        _describe_issue_changes(get_issue_number(title), title=new_title),
    )


def star_repository(random: Random) -> GiteaGoal:
    name = f"{ORGANIZATION}/{random.choice(gitea_state.ORGANIZATION_REPOSITORIES)}"
    return GiteaGoal(f"Find the repository {name} on the Explore page, and star it.", {"starred": [name]})


@contextmanager
def start_gitea_case(create_goal: Callable[[Random], GiteaGoal], options: CaseOptions) -> Generator[LiveCase]:
    goal = create_goal(Random(f"{create_goal.__name__} {options.seed}"))
    with (
        start_gitea(options.gitea_path, options.command_prefix) as api,
        BrowserPage("", options.command_prefix) as page,
    ):
        gitea_state.seed_content(api)
        page.load_url(f"{api.url}user/login")
        page.evaluate(_SIGN_IN_SCRIPT, [USER_NAME, PASSWORD])
        app = WebApp("Gitea", "org.example.gitea", api.url, ready_condition="document.querySelector('.dashboard')")
        display = WebDisplay(page, app)
        initial_state = gitea_state.read_state(api)
        yield LiveCase(
            display,
            page,
            goal.instruction,
            lambda answer: goal.find_failure(initial_state, gitea_state.read_state(api), answer),
        )


_GOAL_FACTORIES = (
    *(add_file, assign_issue, close_issue, create_issue, create_milestone, create_repository, delete_label),
    *(edit_profile, find_fix_version, label_issue, rename_issue, star_repository),
)
GITEA_TASKS = {
    f"gitea-{create_goal.__name__.replace('_', '-')}": LiveTask(
        partial(start_gitea_case, create_goal), approvals=("delete", "flagged") if create_goal is delete_label else ()
    )
    for create_goal in _GOAL_FACTORIES
}
