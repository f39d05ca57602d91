"""The wordings that testers use, each with the step that it is formatted as."""

import pytest

from mobile_agent.flows.syntax.formatter import format_command
from mobile_agent.flows.syntax.parser import parse_flow, parse_step_text

WORDINGS_BY_STEP = {
    'Assert "Saved"': [
        "Verify Saved", "Check that Saved is displayed", "Expect Saved to be visible", "Saved should be visible",
        'Then I should see "Saved"', 'Make sure "Saved" is shown', 'Assert the screen shows "Saved"', "验证Saved",
        'Verify the text "Saved" is present', "检查页面显示Saved", "应该看到“Saved”", "确认“Saved”已显示",
        'assertVisible: "Saved"', "预期结果：显示“Saved”", 'Expected: "Saved"', 'Verify that "Saved" message appears',
    ],
    'Assert "Ad" is gone': [
        "Ad should not be visible", 'I should not see "Ad"', 'Verify "Ad" does not exist', "assertNotVisible: Ad",
        "验证页面不显示Ad", "检查“Ad”不存在", "不应显示“Ad”", "Check that Ad is no longer displayed",
    ],
    'Assert "User does not exist"': ["Assert User does not exist"],
    'Assert "显示设置"': ["断言显示设置"],
    'Assert "Pay" is enabled': ["Verify Pay is clickable", "Pay should be enabled", "验证“Pay”可用"],
    'Assert the "Pay" button is disabled': ['Check the "Pay" button is not enabled', "检查“Pay”按钮不可点击"],
    'Assert "Total" = "¥5"': [
        'Assert Total is "¥5"', 'Total should be "¥5"', 'Verify "Total" shows "¥5"', "验证Total的值为“¥5”",
    ],
    'Assert "Total" > 10': ["Assert Total > 10", "Expect Total to be greater than 10", "验证Total大于10"],
    'Assert "Total" does not contain "5"': ['Assert "Total" does not contain "5"'],
    "Assert $a = 3": ["$a should equal 3", "Check that $a is 3", "检查$a应该等于3"],
    'Wait for "Done" for 5 seconds': ["Wait for Done to be visible within 5 seconds", "等待页面显示“Done”，最多5秒"],
    'Tap "+" 3 times': ["Tap + 3 times", 'Tap "+" three times', "点击“+”3次", "点击+三次", 'When I tap "+" 3 times'],
    'Tap "+" next to "Mug" 2 times': ['Tap + twice next to "Mug"'],
    'Assert "Total" = 168': ["Assert Total is 168", "验证Total为168"],
    'Assert "Remove" next to "Mug"': ['Verify "Remove" next to "Mug" is visible'],
    'Swipe "Mum" left': ['Swipe left on "Mum"', "在“Mum”上向左滑动"],
    'Scroll down to "About"': ["向下滚动直到看到“About”"],
    'Tap "Milk" to turn it off': ['Uncheck "Milk"', "取消勾选“Milk”", 'Untick "Milk"', 'Turn off "Milk"'],
    'Tap "Milk" to turn it on': ['Tick "Milk"', "勾选“Milk”", 'Turn on "Milk"', 'Turn "Milk" on', "开启“Milk”"],
    'Tap the "Wi-Fi" switch to turn it off': ["关闭“Wi-Fi”开关"],
    'Replace the text of the "Name" field with "x"': [
        'Change "Name" to "x"', 'Set the "Name" field to "x"', 'Change the "Name" field to "x"', "把“Name”改为“x”",
    ],
    'Tap "再试一次"': ["点击再试一次"],
    'Tap "Send"': ["When I tap Send", "And the user presses Send", 'tapOn: "Send"', "当我点击Send"],
    'Tap the "Wi-Fi" switch to turn it on': ['Turn on the "Wi-Fi" switch', "打开“Wi-Fi”开关"],
    'Type "hi"': ["输入文本“hi”", "输入文本：hi", 'Enter text "hi"', "inputText: hi"],
    'Type "a@b.c" into "Email"': [
        "Enter a@b.c in Email", "在Email中输入文本“a@b.c”", 'In Email, type "a@b.c"', "在Email输入a@b.c",
    ],
    'Replace the text of "Name" with "x"': ['Fill in Name with "x"'],
    'Replace the text of the "Name" field with ""': [
        'Clear the "Name" field', "清空“Name”输入框", 'Clear "Name"', "清空“Name”",
    ],
    "Press key backspace": ["Press Delete", "Press the Delete key", "按删除键"],
    'Open app "Shop"': ["launchApp: Shop", "Start the Shop app", "Given I launch Shop"],
    'Run "a.txt" with u=$u, n="2"': [
        "Run a.txt with u=$u and n=2", "运行“a.txt”（u=$u，n=2）", "执行子流程 a.txt，参数 u=$u、n=2",
    ],
    'Call seed_db with rows="3" as $id': ["Call seed_db with rows=3 as $id", "调用seed_db，参数rows=3，存为$id"],
    'Set $a to "5"': ["Set $a = 5", "把$a设为5", "设置$a为“5”"],
    'Install "a.apk"': ["Install a.apk", "安装“a.apk”"],
    'Clear data of "Shop"': ["Clear app data for Shop", "Clear Shop data", "清除Shop的数据", "clearState: Shop"],
    'Restart "Shop"': ["Relaunch Shop", "重启Shop", "Reopen Shop", "重新打开Shop"],
    'Grant "camera" to "Shop"': ["Grant the camera permission to Shop", "授予“Shop”camera权限", "授予Shop的camera权限"],
    'Grant "相机" to "Shop"': ["授予Shop相机权限", "给Shop授予相机权限"],
    "Rotate to landscape": ["Rotate the screen to Landscape", "旋转到横屏", "切换为横屏"],
    "Erase 3 characters": ["Delete the last 3 characters", "删除3个字符", "eraseText: 3"],
    'Take screenshot as "cart"': ["Take a screenshot as cart", "截图保存为cart", 'Screenshot "cart"'],
    "Repeat 3 times:": ["Repeat three times", "重复3次：", "循环执行三遍:"],
    'Repeat until "Done", at most 5 times:': [
        "Repeat up to 5 times until Done appears:", "重复直到出现“Done”（最多5次）：",
    ],
    'For each $x in "A", "B":': ["For each $x in [A, B]:", 'for $x in "A" and "B":', "对于“A”、“B”中的每个$x："],
    'If "Ad":': ['If "Ad" appears:', "If Ad is visible, then:", "如果出现Ad：", "如果看到“Ad”："],
    'If "Ad" is gone:': ['If "Ad" is not visible:', "如果没有出现“Ad”：", 'If "Ad" does not appear:'],
    "Otherwise, if $a > 1:": ["Else if $a > 1:", "否则如果$a大于1："],
    "Finally:": ["最后：", "Clean up:"],
}  # fmt: skip


@pytest.mark.parametrize(("expected", "wordings"), WORDINGS_BY_STEP.items(), ids=WORDINGS_BY_STEP)
def test_wordings_are_the_same_step(expected, wordings):
    assert {text: format_command(parse_step_text(text)) for text in wordings} == dict.fromkeys(wordings, expected)


@pytest.mark.parametrize(
    "text", ["Turn on Wi-Fi", "开启蓝牙", "Clear history", 'Change the name to "x"', 'Check "Milk"']
)
def test_ambiguous_wording_is_a_goal(text):
    assert parse_step_text(text).verb == "goal"


@pytest.mark.parametrize("split_clauses", [True, False])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Type "a, b" and press Enter', ['Type "a, b"']),
        ('Type "a" in Search and press Enter.', ['Type "a" into "Search"']),
        ("在“Search”中输入“a”并回车", ['Type "a" into "Search"']),
        ('If "Search" appears, type "a" and press Enter', ['If "Search":', 'Type "a"']),
    ],
)
def test_enter_suffix_is_a_separate_step(text, expected, split_clauses):
    lines = parse_flow(f"{text}\n1. Go home", split_clauses=split_clauses).lines
    assert [format_command(line.command) for line in lines] == [*expected, "Press enter", "Press home"]


def test_one_line_task_with_an_enter_suffix_is_not_split_for_the_agents():
    assert len(parse_flow('Type "a" and press Enter', split_clauses=False).lines) == 1
