"""The loading of knowledge files and the selection of tips."""

import pytest

from agents.errors import SetupError
from agents.knowledge.knowledge_base import CARD_TOKENS, GENERAL_TOKENS, KnowledgeBase
from agents.llm.tokens import count_tokens

PACKAGE = "com.example.chat"
CARD = """# Chat

package: com.example.chat
aliases: Messenger, 聊天
role: You are a polite assistant.

- Search finds old chats.
- Long press a message to copy it.
"""
EXPECTED_TIPS = (
    "Your role here: You are a polite assistant.",
    "Search finds old chats.",
    "Long press a message to copy it.",
)
BODY = "\n".join(f"- {tip}" for tip in EXPECTED_TIPS[1:])
ROLE = "You are a polite assistant."


@pytest.fixture
def knowledge_factory(tmp_path):
    def create_knowledge_base(*texts, name="{}.md"):
        for index, text in enumerate(texts):
            (tmp_path / name.format(index)).write_bytes(text.encode() if isinstance(text, str) else text)
        return KnowledgeBase([tmp_path])

    return create_knowledge_base


@pytest.mark.parametrize(
    "text",
    [
        CARD,
        "\ufeff" + CARD.replace("\n", "\r\n"),
        "\n\n" + CARD.replace("\n", "  \n\n"),
        CARD.replace(": ", "：").replace(", ", "，").replace("- ", "•").replace("# ", "#"),
        CARD.replace("package", "包名").replace("aliases", "别名").replace("role", "角色").replace("- ", "1、"),
        CARD.replace("- ", ""),
        CARD.replace("# Chat", "Chat"),
        CARD.replace("# Chat", "Chat\n===="),
        "My notes on apps\n\n" + CARD,
        CARD.replace("a message to", "a message\n  to") + "<!-- to check -->\n![screenshot](a.png)\n",
        f"---\nname: Chat\npackage: {PACKAGE}\naliases: [Messenger, '聊天']\nrole: \"{ROLE}\"\n---\n{BODY}",
        f"---\ntitle: Chat\npackage: {PACKAGE}\ntags: [a]\naliases:\n  - Messenger\n  - 聊天\n"
        f"role: >\n  {ROLE}\n---\n{BODY}",
        f"# Chat\n- **Package:** `{PACKAGE}`\n- **Aliases**: Messenger / 聊天\n- **Role:** {ROLE}\n\n## Tips\n{BODY}",
        f"# Chat\n## Package\n{PACKAGE}\n## Aliases\n- Messenger\n- 聊天\n## Role\n{ROLE}\n## Tips\n{BODY}",
        f"# Chat ({PACKAGE})\nAliases: Messenger、聊天\nRole: {ROLE}\nTips:\n{BODY}",
        f"# Chat\n| Field | Value |\n|---|---|\n| package | {PACKAGE} |\n| aliases | Messenger, 聊天 |\n"
        f"| role | {ROLE} |\n\n{BODY}",
        f"# Our apps\n\n## Mail\npackage: com.example.mail\n- Swipe to archive.\n\n#{CARD}",
    ],
)
def test_card_format_variants_give_the_same_tips_and_names(knowledge_factory, text):
    knowledge = knowledge_factory(text)
    assert knowledge.find_tips(PACKAGE, "") == EXPECTED_TIPS
    assert [knowledge.find_package(name) for name in ("chat", " MESSENGER", "聊天", "聊")] == [
        PACKAGE,
        PACKAGE,
        PACKAGE,
        None,
    ]


def test_file_name_can_specify_the_package(knowledge_factory):
    assert knowledge_factory(BODY, name=f"{PACKAGE}.md").find_tips(PACKAGE, "") == EXPECTED_TIPS[1:]


def test_card_applies_only_to_the_foreground_app(knowledge_factory):
    assert knowledge_factory(CARD).find_tips("com.example.mail", "copy a message") == ()


def test_name_shared_by_two_cards_resolves_to_no_package(knowledge_factory):
    assert knowledge_factory(CARD, CARD.replace(PACKAGE, "com.other.chat")).find_package("Chat") is None


def test_builtin_tips_follow_user_tips(knowledge_factory):
    builtin_tips = KnowledgeBase([]).find_tips("com.android.settings", "")
    assert any("Airplane mode" in tip for tip in builtin_tips)
    assert knowledge_factory("package: com.android.settings\n- Mine.").find_tips("com.android.settings", "") == (
        "Mine.",
        *builtin_tips,
    )
    assert KnowledgeBase([]).find_package("Clock") is None, "the device resolves the names of built-in apps"


@pytest.mark.parametrize(
    ("query", "expected_prefix"),
    [
        ("Share these photos with Ann", "Sharing"),
        ("turn on wifi", "Wi-Fi"),
        ("帮我把这个订单申请退款", "退款"),
        ("连接WiFi", "Wi-Fi"),
        ("where is my package", "Package"),
        ("Stop my membership from renewing", "Automatic renewal"),
    ],
)
def test_general_tips_match_english_and_chinese_queries(knowledge_factory, query, expected_prefix):
    tips = ["Sharing a photo takes a long press.", "Wi-Fi is in the top panel.", "退款入口在订单详情页的底部。"]
    knowledge = knowledge_factory(
        "\n".join(
            f"- {tip}"
            for tip in [*tips, "Package: see My orders.", "Automatic renewal is under Payments.", "字体大小在显示里。"]
        )
    )
    (tip,) = knowledge.find_tips("", query)
    assert tip.startswith(expected_prefix)
    assert knowledge.find_tips("", "What is the time in the capital?") == ()


def test_tips_match_by_heading_and_retain_source_order(knowledge_factory):
    knowledge = knowledge_factory(
        "## Export a report\n1. Open the long menu on the left.\n2. Pick PDF.\n   - not CSV\n## Ads\nSkip."
    )
    assert knowledge.find_tips("", "export the report") == (
        "Export a report: Open the long menu on the left.",
        "Export a report: Pick PDF. not CSV",
    )


def test_oversized_card_returns_matching_tips_within_the_budget(knowledge_factory):
    distractor_tips = "\n".join(f"- Button {n} of the toolbar sorts the invoices." for n in range(500))
    card = f"{CARD}{distractor_tips}\n- Stickers are behind the smiley."
    tips = knowledge_factory(card, distractor_tips, "Invoices are long. " * 500).find_tips(
        PACKAGE, "send stickers about invoices"
    )
    assert tips[0] == EXPECTED_TIPS[0] and "Stickers are behind the smiley." in tips
    assert count_tokens("\n".join(tips)) <= CARD_TOKENS + GENERAL_TOKENS


def test_hidden_and_unsupported_files_are_ignored(knowledge_factory, tmp_path):
    (tmp_path / "._0.md").write_bytes(b"\0\xff")
    (tmp_path / "shot.png").write_bytes(b"\x89PNG")
    assert knowledge_factory(CARD).find_tips(PACKAGE, "") == EXPECTED_TIPS


@pytest.mark.parametrize(
    ("text", "message_pattern"),
    [
        (CARD.encode("gbk"), r"0\.md is not UTF-8"),
        (CARD.encode("utf-16"), r"0\.md is not UTF-8"),
        (CARD.replace(f"package: {PACKAGE}", ""), "package: com.example"),
    ],
)
def test_invalid_file_error_includes_the_cause(knowledge_factory, text, message_pattern):
    with pytest.raises(SetupError, match=message_pattern):
        knowledge_factory(text)


def test_missing_empty_or_oversized_directory_is_rejected(tmp_path):
    with pytest.raises(SetupError, match=r"knowledge directory .*typo does not exist"):
        KnowledgeBase([tmp_path / "typo"])
    with pytest.raises(SetupError, match=r"contains no \.md"):
        KnowledgeBase([tmp_path])
    with (tmp_path / "huge.md").open("wb") as file:
        file.truncate(33 * 2**20)
    with pytest.raises(SetupError, match="over 32 MB"):
        KnowledgeBase([tmp_path])


@pytest.mark.parametrize(
    ("lines", "tip"),
    [
        ("- Title: never leave it empty", "Title: never leave it empty"),
        ("- Date: always today", "Date: always today"),
        ("## Package\n\n- Tracking", "Package: Tracking"),
    ],
)
def test_tip_with_a_field_name_prefix_is_retained(knowledge_factory, lines, tip):
    assert knowledge_factory(f"# Chat\n\npackage: {PACKAGE}\n\n{lines}\n").find_tips(PACKAGE, "") == (tip,)


def test_headings_with_packages_split_a_file_into_cards(knowledge_factory):
    knowledge = knowledge_factory(f"# Chat ({PACKAGE})\n- Be brief.\n# Notes (com.example.notes)\n- Save first.\n")
    assert (knowledge.find_tips(PACKAGE, ""), knowledge.find_tips("com.example.notes", "")) == (
        ("Be brief.",),
        ("Save first.",),
    )


@pytest.mark.parametrize(
    ("instruction", "foreground_package", "expected_tip"),
    [
        ("Find Tom in messenger", "com.android.launcher3", "In Messenger: Search finds old chats."),
        ("在聊天里找小明", "com.android.launcher3", "In 聊天: Search finds old chats."),
        ("Find Tom in Messenger", PACKAGE, None),
        ("Stop the chatter", "com.android.launcher3", None),
    ],
)
def test_named_app_has_tips_before_it_is_open(knowledge_factory, instruction, foreground_package, expected_tip):
    tips = knowledge_factory(CARD).find_named_app_tips(instruction, foreground_package)
    assert expected_tip in tips if expected_tip else tips == ()
