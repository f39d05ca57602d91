"""The tests of a directory: discovery, order, hooks, tags and selection."""

import pytest

from mobile_agent.batch.discovery import MAX_DEPTH
from mobile_agent.batch.selection import Selection
from mobile_agent.batch.tasks import SuiteOptions, load_suite, read_tasks
from mobile_agent.errors import UsageError
from mobile_agent.settings import load_settings
from tests.support.batches import write_files

TAGGED_FLOWS = {
    "cart.txt": "# tags: smoke, shop\nOpen Cart",
    "pay.txt": "# tags: shop payments\nOpen Pay",
    "notes/new.txt": "# 标签：冒烟、smoke\n打开 Notes",
    "untagged.txt": "Go home",
}


def select_names(directory, show_notice=lambda _: None, **options):
    suite_options = SuiteOptions(Selection.parse_options(**options))
    return [task.name for task in read_tasks(directory, load_settings(), None, suite_options, show_notice)]


def test_tests_are_found_recursively_in_natural_order(tmp_path):
    names = ["2-cart.txt", "10-pay.txt", "a.FLOW", "B/a.txt", "c.txt", "c-2.txt", "runs/distance.txt", "登录.txt"]
    assert select_names(write_files(tmp_path, dict.fromkeys(reversed(names), "Go home"))) == names


def test_shared_flows_results_and_other_files_are_not_tests(tmp_path):
    other_names = [
        *("_sign-in.txt", "_shared/cart.txt", "README.txt", "notes.md", "users.csv", "._a.txt", ".git/a.txt"),
        *("a.repaired.txt", "a.repaired-2.txt", "out/001/ledger.jsonl", "out/001/0001/run/traceback.txt"),
        *("single/run.json", "single/traceback.txt", "env/pyvenv.cfg", "env/lib/LICENSE.txt"),
    ]
    write_files(tmp_path, dict.fromkeys(["a.txt", *other_names], "Go home"))
    (tmp_path / "cycle").symlink_to(tmp_path)
    assert select_names(tmp_path) == ["a.txt"]
    assert load_suite(tmp_path).shared_paths == [tmp_path / "_shared/cart.txt", tmp_path / "_sign-in.txt"]


def test_hooks_of_outer_directory_enclose_those_of_inner_directory(tmp_path):
    names = ["_setup.txt", "_teardown.txt", "a.txt", "reset.txt", "shop/_Set-up.txt", "shop/_后置.flow", "shop/b.txt"]
    write_files(tmp_path, dict.fromkeys(names, "Go home"))
    options = SuiteOptions(setup=(str(tmp_path / "reset.txt"),), teardown=("Press back",))
    tasks = read_tasks(tmp_path, load_settings(), None, options)
    assert {task.name: [hook.name for hook in task.hooks[1:]] for task in tasks} == {
        "a.txt": ["_setup.txt", "_teardown.txt", "Press back"],
        "shop/b.txt": ["_setup.txt", "shop/_Set-up.txt", "shop/_后置.flow", "_teardown.txt", "Press back"],
    }
    assert tasks[0].hooks[0].name.endswith("reset.txt")


def test_every_invalid_file_is_a_problem(tmp_path):
    deep_name = "d/" * (MAX_DEPTH + 1) + "a.txt"
    files = {"a.txt": "打开蓝牙".encode("gbk"), "b.txt": "# To do\n", "c.txt": "\n\nGo home", deep_name: "Go home"}
    suite = load_suite(write_files(tmp_path, files))
    assert [problem.path.name for problem in suite.problems] == ["a.txt", "b.txt", "d"]
    assert [(task.name, task.instruction.first_line) for task in suite.tasks] == [("c.txt", 3)]
    with pytest.raises(UsageError, match=r"a.txt is not UTF-8.*\n.*b.txt, line 1: the file has no steps"):
        select_names(tmp_path)


def test_directory_without_tests_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="contains no tests"):
        select_names(write_files(tmp_path, {"_setup.txt": "Go home"}))


@pytest.mark.parametrize(
    "comment",
    [
        "# tags: smoke, shop",
        "\ufeff#Tags:Smoke;SHOP\r",
        "＃ 标签：ｓｍｏｋｅ，shop",
        "  // tags: [@smoke, 'shop']  # nightly",
        "# tag: smoke\n# tag: shop",
    ],
)
def test_tag_comment_spellings(tmp_path, comment):
    (task,) = load_suite(write_files(tmp_path, {"a.txt": f'{comment}\nType "# tags: text"\n# no tags: here'})).tasks
    assert task.tags == {"smoke", "shop"}


@pytest.mark.parametrize(
    ("options", "expected_names"),
    [
        ({"tags": ["Smoke"]}, ["cart.txt", "notes/new.txt"]),
        ({"tags": ["冒烟,payments"]}, ["notes/new.txt", "pay.txt"]),
        ({"tags": ["shop"], "excluded_tags": ["payments"]}, ["cart.txt"]),
        ({"excluded_tags": ["smoke", "shop"]}, ["untagged.txt"]),
        ({"names": ["NOTES\\", "pay"]}, ["notes/new.txt", "pay.txt"]),
    ],
)
def test_selection(tmp_path, options, expected_names):
    assert select_names(write_files(tmp_path, TAGGED_FLOWS), **options) == expected_names


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"tags": ["smoke", "shpo"]}, "--tag shpo matches no task. The tags are: payments, shop, smoke, 冒烟"),
        ({"tags": [" "]}, "--tag is empty"),
        ({"tags": ["payments"], "excluded_tags": ["shop"]}, "No task matches --tag payments --exclude-tag shop"),
        ({"excluded_tags": ["payment"]}, "--exclude-tag payment matches no task. Write payments"),
        ({"names": ["cart", "login"]}, "--name login matches no task"),
        ({"names": [""]}, "--name is empty"),
    ],
)
def test_selection_without_match_is_rejected(tmp_path, options, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        select_names(write_files(tmp_path, TAGGED_FLOWS), **options)


def test_unused_excluded_tag_is_only_a_notice(tmp_path):
    notices = []
    assert len(select_names(write_files(tmp_path, TAGGED_FLOWS), notices.append, excluded_tags=["wip"])) == 4
    assert notices[0].startswith("--exclude-tag wip matches no task.")
