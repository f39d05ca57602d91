"""The initial content of the Gitea server, and a snapshot of the state that an agent can modify."""

import base64
from typing import Any

from benchmarks.live_suite.gitea_server import PASSWORD, USER_NAME, GiteaApi

REPOSITORY = "weather-app"
REPOSITORY_PATH = f"/repos/{USER_NAME}/{REPOSITORY}"
ORGANIZATION = "platform"
ORGANIZATION_REPOSITORIES = ("log-parser", "map-tiles", "unit-converter")
LABEL_COLORS = {"bug": "ee0701", "design": "84b6eb", "duplicate": "cccccc", "question": "cc317c", "urgent": "fbca04"}
COLLABORATORS = ("reviewer", "tester")
OPEN_ISSUES = (
    "Forecast shows the wrong day",
    "Add a dark theme",
    "Wind speed has no unit",
    "Crash when the location is off",
    "Radar map loads slowly",
)
# The title of each closed issue, and the version that its comment names.
CLOSED_ISSUES = {"Widget does not refresh": "2.4.1", "Icons are blurry": "1.9.3"}

_USER_FIELDS = ("full_name", "website", "location", "description", "hide_email", "hide_activity", "language", "theme")
_REPOSITORY_FIELDS = ("description", "private", "archived", "template", "website", "default_branch", "has_issues")


def seed_content(api: GiteaApi) -> None:
    api.send_request("POST", "/orgs", username=ORGANIZATION)
    for name in ORGANIZATION_REPOSITORIES:
        api.send_request("POST", f"/orgs/{ORGANIZATION}/repos", name=name)
    api.send_request("POST", "/user/repos", name=REPOSITORY, description="Shows the forecast", auto_init=True)
    for name in COLLABORATORS:
        api.send_request("POST", "/admin/users", username=name, email=f"{name}@example.com", password=PASSWORD)
        api.send_request("PUT", f"{REPOSITORY_PATH}/collaborators/{name}", permission="write")
    for name, color in LABEL_COLORS.items():
        api.send_request("POST", f"{REPOSITORY_PATH}/labels", name=name, color=color)
    api.send_request("POST", f"{REPOSITORY_PATH}/milestones", title="Backlog")
    for title in (*CLOSED_ISSUES, *OPEN_ISSUES):
        issue = api.send_request("POST", f"{REPOSITORY_PATH}/issues", title=title, body="Seen on a phone.")
        if version := CLOSED_ISSUES.get(title):
            issue_path = f"{REPOSITORY_PATH}/issues/{issue['number']}"
            api.send_request("POST", f"{issue_path}/comments", body=f"Fixed in version {version}.")
            api.send_request("PATCH", issue_path, state="closed")


def get_issue_number(title: str) -> int:
    return [*CLOSED_ISSUES, *OPEN_ISSUES].index(title) + 1


def read_state(api: GiteaApi) -> dict[str, Any]:
    """Return a flat snapshot. Entries with an empty or false value are omitted."""

    def get_list(path: str) -> list[dict[str, Any]]:
        return api.send_request("GET", path) or []

    settings = api.send_request("GET", "/user/settings")
    state = {f"user {field}": settings[field] for field in _USER_FIELDS}
    for name, path, field in (
        ("users", "/admin/users", "login"),
        ("organizations", "/orgs", "username"),
        ("starred", "/user/starred", "full_name"),
        ("following", "/user/following", "login"),
    ):
        state[name] = sorted(entry[field] for entry in get_list(path))
    watched_names = {repository["full_name"] for repository in get_list("/user/subscriptions")}
    for repository in api.send_request("GET", "/repos/search?limit=50")["data"]:
        name = repository["full_name"]
        path = f"/repos/{name}"
        state |= {f"{name} {field}": repository[field] for field in _REPOSITORY_FIELDS}
        state[f"{name} watched"] = name in watched_names
        state[f"{name} collaborators"] = sorted(user["login"] for user in get_list(f"{path}/collaborators"))
        for label in get_list(f"{path}/labels"):
            state[f"{name} label {label['name']}"] = label["color"]
        for milestone in get_list(f"{path}/milestones?state=all"):
            state[f"{name} milestone {milestone['title']}"] = (milestone["state"], milestone["description"].strip())
        if not repository["empty"]:
            state[f"{name} branches"] = [branch["name"] for branch in get_list(f"{path}/branches")]
            state[f"{name} releases"] = [release["tag_name"] for release in get_list(f"{path}/releases")]
            for entry in get_list(f"{path}/contents"):
                file = api.send_request("GET", f"{path}/contents/{entry['url'].rpartition('/')[2]}")
                content = base64.b64decode(file["content"]).decode().strip() if entry["type"] == "file" else ""
                state[f"{name} file {entry['name']}"] = content or entry["type"]
        if repository["has_issues"]:
            comments = get_list(f"{path}/issues/comments")
            for issue in get_list(f"{path}/issues?state=all&limit=50"):
                values = _describe_issue(issue, comments)
                state |= {f"{name} issue {issue['number']} {field}": value for field, value in values.items()}
    return {key: value for key, value in state.items() if value}


def _describe_issue(issue: dict[str, Any], comments: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        **{field: issue[field].strip() for field in ("title", "body", "state")},
        **{field: issue[field] for field in ("is_locked", "due_date", "pin_order")},
        "labels": sorted(label["name"] for label in issue["labels"]),
        "assignees": sorted(user["login"] for user in issue["assignees"] or ()),
        "milestone": issue["milestone"] and issue["milestone"]["title"],
        "comments": [comment["body"].strip() for comment in comments if comment["issue_url"] == issue["html_url"]],
    }
