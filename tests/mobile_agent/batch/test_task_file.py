"""Parsing of batch files, and the keys of their tasks."""

from pathlib import Path

import pytest

from mobile_agent.batch.tasks import load_suite, read_tasks
from mobile_agent.errors import UsageError
from mobile_agent.settings import load_settings


@pytest.fixture
def parse_batch(tmp_path):
    def parse_batch(text, file_name="tasks.txt", **settings):
        (tmp_path / file_name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_tasks(tmp_path / file_name, load_settings(**settings))

    return parse_batch


@pytest.mark.parametrize(
    "text",
    [
        "Turn Wi-Fi on\n打开蓝牙",
        "\ufeffTurn Wi-Fi on\r\n\r\n打开蓝牙\r\n",
        "# Monday\n  Turn Wi-Fi on \t\n\u3000打开蓝牙\u200b\n\n",
        "1. Turn Wi-Fi on\n2、打开蓝牙\n",
        "- [ ] Turn Wi-Fi on\r- 打开蓝牙",
    ],
)
def test_line_endings_whitespace_comments_and_list_markers_are_ignored(parse_batch, text):
    assert parse_batch(text) == parse_batch("Turn Wi-Fi on\n打开蓝牙\n")
    assert [task.instruction for task in parse_batch(text)] == ["Turn Wi-Fi on", "打开蓝牙"]


def test_line_with_file_name_loads_instruction_from_file(parse_batch, tmp_path):
    (tmp_path / "login.txt").write_text("Open Shop\nTap Sign in\n")
    (task,) = parse_batch("login.txt")
    assert (task.name, task.instruction) == ("login.txt", "Open Shop\nTap Sign in")


def test_task_values_override_flags_and_flags_override_file_variables(parse_batch):
    text = """
        variables = {a = "file", b = "file", c = "file"}
        [[task]]
        instruction = "Type $a"
        variables = {c = 7}
        expect = "Sent"
        max_steps = 3
    """
    flags = {"variables": {"b": "flag", "c": "flag"}, "save_flow": "flow.txt"}
    settings = parse_batch(text, "batch.toml", **flags)[0].apply_overrides(load_settings(**flags))
    assert settings.variables == {"a": "file", "b": "flag", "c": "7"}
    assert (settings.expect, settings.max_steps, settings.save_flow) == (("Sent",), 3, None)


def test_toml_content_is_detected_in_txt_file(parse_batch):
    assert [task.instruction for task in parse_batch('[[task]]\ninstruction = "Go home"')] == ["Go home"]


def test_key_depends_on_task_content_and_not_on_position(parse_batch):
    first_key, second_key, duplicate_key = (
        task.key for task in parse_batch("Greet $who\nGo home\nGreet $who", variables={"who": "Ann"})
    )
    assert len({first_key, second_key, duplicate_key}) == 3
    reordered_tasks = parse_batch("1. New\n2. Go home\n3. Greet $who", variables={"who": "Ann", "unused": "x"})
    assert [task.key for task in reordered_tasks[1:]] == [second_key, first_key]
    assert parse_batch("Greet $who", variables={"who": "Bob"})[0].key != first_key


@pytest.mark.parametrize(
    ("file_name", "text", "expected_message"),
    [
        ("t.txt", "# nothing\n", "contains no tasks"),
        ("t.txt", "Today:\nGo home", "line 1: .* heading"),
        ("t.txt", "1. Send Ann a message\n   saying hello", "line 2: .* part of a task"),
        ("t.txt", "missing.txt", "no file .*missing.txt"),
        ("t.txt", "打开蓝牙".encode("gbk"), "not UTF-8"),
        ("t.csv", "name,instruction", "not a .csv file"),
        ("t.toml", "[[task]]\ninstruction = “Go home”", "not valid TOML"),
        ("t.toml", '[task]\ninstruction = "Go home"', "double brackets"),
        ("t.toml", '[[tasks]]\ninstruction = "Go home"', r"tasks is invalid.*\[\[task\]\]"),
        ("t.toml", '[[task]]\ninstrution = "Go home"', "task 1 instrution is invalid: that key is unknown"),
        ("t.toml", '[[task]]\ninstruction = " "', "task 1 has an empty instruction"),
        ("t.toml", '[[task]]\ninstruction = "Type $p"\nvariables = {p = 1.50}', "variables p .* in quotes"),
        ("t.toml", '[[task]]\ninstruction = "Go home"\nexpect = 1.50', "expect .* in quotes"),
    ],
)
def test_invalid_batch_file_is_rejected_with_cause(parse_batch, file_name, text, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        parse_batch(text, file_name)


def test_example_batch_file_is_valid():
    tasks = read_tasks(Path(__file__).parents[3] / "examples" / "batch.toml", load_settings())
    assert [task.overrides["variables"]["title"] for task in tasks[:2]] == ["Packing list", "行李清单"]


def test_every_problem_of_toml_file_has_its_line_and_valid_tasks_remain(tmp_path):
    lines = [
        'setup = "missing-setup.txt"',
        "[[task]]",
        'instrution = "Go home"',
        "[[task]]",
        'instruction = """',
        "Open Notes",
        '"""',
        "[[task]]",
        'instruction = "missing.txt"',
        "[[task]]",
        'instruction = "Go home"',
        "max_steps = 0",
        "expect = 1.5",
        "[[task]]",
        'name = "No instruction"',
    ]
    (path := tmp_path / "batch.toml").write_bytes("\r\n".join(lines).encode())
    suite = load_suite(path)
    assert sorted((problem.path, problem.line) for problem in suite.problems) == [
        (path, line) for line in (1, 3, 9, 12, 13, 14)
    ]
    (instruction,) = (task.instruction for task in suite.tasks)
    assert (instruction.text, instruction.path, instruction.first_line) == ("Open Notes", path, 6)


def test_every_problem_of_text_file_has_its_line(tmp_path):
    (path := tmp_path / "tasks.txt").write_text("Today:\nGo home\n\nmissing.txt")
    suite = load_suite(path)
    assert [problem.line for problem in suite.problems] == [1, 4]
    assert [task.instruction.first_line for task in suite.tasks] == [2]


def test_tag_comment_applies_to_the_lines_below_it(parse_batch, tmp_path):
    (tmp_path / "pay.txt").write_text("# tags: pay\nTap Pay")
    tasks = parse_batch("Go home\n# tags: a\nOpen A\n# A note\npay.txt\n# tags:\nOpen B")
    assert [task.tags for task in tasks] == [set(), {"a"}, {"a", "pay"}, set()]


def test_tags_and_hooks_of_toml_file_enclose_those_of_task_and_leave_key_unchanged(parse_batch):
    text = """
        tags = "all"
        setup = "Open A"
        teardown = "Close A"
        [[task]]
        instruction = "Go home"
        tags = ["Smoke", "shop"]
        setup = ["Open B", "Open C"]
        teardown = "Close B"
    """
    (task,) = parse_batch(text, "batch.toml")
    assert task.tags == {"all", "smoke", "shop"}
    assert [hook.instruction for hook in task.hooks] == ["Open A", "Open B", "Open C", "Close B", "Close A"]
    assert task.key == parse_batch("Go home")[0].key
