"""Patterns for the labels from which the type of a page is inferred, in English and Chinese."""

import re


def compile_alternatives(*patterns: str) -> re.Pattern[str]:
    """Compile a case-insensitive pattern that matches any of `patterns`."""
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


# The patterns use ASCII apostrophes and Simplified Chinese. This table converts a label to that spelling.
SPELLING_NORMALIZATION = str.maketrans(
    "’確認購買結帳賬單轉刪載設碼錢還續費訂預繳銷綁換餘額臉極動發紅領團廠復數據記錄權隱協議許絕應實將無傳評論關閉開啟號證驗過戶匯現銀請輸圖點擊機塊敗試儲繼務移",
    "'确认购买结账账单转删载设码钱还续费订预缴销绑换余额脸极动发红领团厂复数据记录权隐协议许绝应实将无传评论关闭开启号证验过户汇现银请输图点击机块败试储继务移",
)
SEND_LABEL_PATTERN = r"^(?:(?:confirm|review) (?:and|&) )?send(?: (?:now|message|sms|mms|reply))?$|^[发传]送$"
# A button that sends or publishes a message.
SEND_BUTTON_LABEL = compile_alternatives(SEND_LABEL_PATTERN, r"^(?:post|publish|发布|发表)$")
# Any button that submits typed text, with up to two more words.
SUBMIT_LABEL = compile_alternatives(
    r"^(?:send|submit|post|publish|reply|comment)(?: \w+){0,2}$|^(?:发送|提交|发布|发表|回复|评论|传送).{0,4}$"
)
SEARCH_KEYWORD = compile_alternatives(r"\bsearch\b|搜索")
SEARCH_FIELD_HINT = compile_alternatives(r"^\W*search\b[^?]*$|^.{0,2}搜索[^?]*$")
MESSAGE_FIELD_HINT = compile_alternatives(
    r"^(?:(?:type|write|send|enter|add) (?:a |your )?|text |sms |rcs )?(?:message|comment)\W*$",
    r"^(?:请?输入|发送?)?(?:消息|信息|短信)\W*$",
)
# In the row of a Send button, these labels indicate a form or a verification code, and not a chat.
FORM_ROW_LABEL = compile_alternatives(
    r"^(?:cancel|back|edit|(?:\w+ )?(?:code|otp|amount))$|^(?:取消|返回|上一步|.{0,5}(?:验证码|金额))$"
)
