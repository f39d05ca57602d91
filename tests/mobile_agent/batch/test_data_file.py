"""CSV data files, and the tasks that their rows produce."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mobile_agent.batch.data_file import read_data_table
from mobile_agent.batch.tasks import SuiteOptions, read_tasks
from mobile_agent.errors import UsageError
from mobile_agent.settings import load_settings
from tests.support.batches import write_files


def read_table(directory, content, names=("user", "zip_code"), file_name="data.csv"):
    return read_data_table(write_files(directory, {file_name: content}) / file_name, names)


def read_suite(directory, files, suite_name="", **settings):
    options = SuiteOptions(data_path=directory / "data.csv")
    return read_tasks(write_files(directory, files) / suite_name, load_settings(**settings), None, options)


@pytest.mark.parametrize(
    "text",
    [
        'user,zip_code\n"Lee, Ann",00501\n"张\n伟",1.50',
        '\ufeffuser;zip_code\r\nLee, Ann;00501\r\n"张\r\n伟";1.50\r\n',
        'user\tzip_code\rLee, Ann\t00501\r"张\r伟"\t1.50\r\x1a',
        'sep=;\r\nuser;zip_code;;\r\nLee, Ann;00501;;\r\n;;;\r\n"张\n伟";1.50;;\r\n;;;\r\n\r\n',
        '"sep=:"\nuser:zip_code\nLee, Ann:00501\n"张\n伟":1.50',
        'Test users; 2027,,\n,,\nNotes,User,Zip code\na;b;c,"Lee, Ann","=""00501"""\n,"张\n伟",1.50',
        '$user, ${zip_code}\n"Lee, Ann" , 00501\n$user, ${zip_code}\n"张\n伟", 1.50 ',
        ',user,zip_code\n0,"Lee, Ann",="00501"\n1,"张\n伟",1.50',
    ],
)
def test_spreadsheet_formats_give_the_same_text_values(tmp_path, text):
    table = read_table(tmp_path, text)
    assert table.problems == []
    assert [row.values for row in table.rows] == [
        {"user": "Lee, Ann", "zip_code": "00501"},
        {"user": "张\n伟", "zip_code": "1.50"},
    ]


@pytest.mark.parametrize("header", ["user", '"user"', "Export\nUSER"])
def test_single_column_keeps_delimiters_and_spaces(tmp_path, header):
    table = read_table(tmp_path, f'{header}\n1,5\n a;b \n"c,""d"""\n')
    assert [row.values["user"] for row in table.rows] == ["1,5", " a;b ", 'c,"d"']


@given(st.lists(st.text("a0 ,;\t|\"\n'张$\\"), min_size=1), st.sampled_from(",;\t|"))
def test_written_values_are_read_back_unchanged(tmp_path_factory, values, delimiter):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows([("user", "id"), *((v, "1") for v in values)])
    table = read_table(tmp_path_factory.mktemp("data"), buffer.getvalue())
    assert ([row.values["user"] for row in table.rows], table.problems) == (values, [])


@pytest.mark.parametrize(
    ("content", "expected_line", "expected_message"),
    [
        ("user\n张伟".encode("gbk"), None, 'not UTF-8 text. .*"CSV UTF-8"'),
        ("user\nRené".encode("cp1252"), None, "CSV UTF-8"),
        ("user\nAnn".encode("utf-16"), None, "CSV UTF-8"),
        ("Ann,00501\nBob,00502", 1, r"no row names a variable .* \$user, \$zip_code"),
        ("", 1, "no row names a variable"),
        ("user,zip_code\n,\n", 1, "no rows below it"),
        ("user,User\nAnn,Bob", 1, r"columns 1 and 2 both set \$user"),
        ('sep=,\nuser,zip_code\n"A\nB",1\nLee, Ann,2', 5, "header has 2 columns, but this row has 3"),
        ("user,zip_code\nAnn,1\nExported today", 3, "but this row has 1"),
        ('user,zip_code\nAnn,1\n"Bob,2\nCy,3', 3, "Close each quote"),
        ('user, zip_code\nAnn, "1\nBob, 2', 2, "Close each quote"),
        ("user,zip_code,price\nAnn,1,2\n合计,,2", 3, "row of totals"),
        ("user,zip_code,price\n,,(USD)\nTotal,1,2", 2, "row of units"),
        ("user;zip_code\nAnn;1,38001E+10", 2, "digits the spreadsheet has discarded"),
    ],
)
def test_ambiguous_file_is_a_problem_with_line_and_cause(tmp_path, content, expected_line, expected_message):
    (problem,) = read_table(tmp_path, content).problems
    assert problem.line == expected_line
    assert re.search(expected_message, problem.message)


def test_workbook_is_rejected_with_the_way_to_convert_it(tmp_path):
    assert "Save As" in read_table(tmp_path, b"PK", file_name="data.xlsx").problems[0].message


def test_only_tasks_that_use_a_column_run_for_each_row(tmp_path):
    files = {
        "data.csv": "user,城市,total\nAnn,杭州,1\n\nBob,北京,2",
        "greet.txt": "Type $user\nAssert $total",
        "plain.txt": "# Does not use $user\nGet the value of Total as $total",
        "shop/_setup.txt": "输入$城市并发送",
        "shop/cart.txt": "Tap Cart",
    }
    tasks = read_suite(tmp_path, files, variables={"user": "default"})
    assert [(task.name, task.overrides["variables"]["user"]) for task in tasks] == [
        ("greet.txt [row 2]", "Ann"),
        ("greet.txt [row 4]", "Bob"),
        ("plain.txt", "default"),
        ("shop/cart.txt [row 2]", "Ann"),
        ("shop/cart.txt [row 4]", "Bob"),
    ]
    reordered_tasks = read_suite(
        tmp_path, {"data.csv": "total,城市,user\n2,北京,Bob\n1,杭州,Ann"}, variables={"user": "default"}
    )
    assert [task.key for task in reordered_tasks] == [tasks[index].key for index in (1, 0, 2, 4, 3)]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("Open Notes\nType $user", "run each line .* --name a.txt"), ("Go home", "use no variable")],
)
def test_data_that_would_repeat_the_wrong_steps_is_rejected(tmp_path, text, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        read_suite(tmp_path, {"data.csv": "user\nAnn", "a.txt": text}, "a.txt")


def test_expansion_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr("mobile_agent.batch.tasks.MAX_TASKS", 3)
    with pytest.raises(UsageError, match="more than 3 tasks"):
        read_suite(tmp_path, {"data.csv": "user\nAnn\nBob", "a.txt": "Type $user", "b.txt": "Tap $user"})
