"""The resolution of URLs and keys. These tests send no requests."""

import re
from pathlib import Path

import pytest

from agents.errors import SetupError
from agents.llm.endpoint import VENDORS, Endpoint

OPENAI_KEY, DASHSCOPE_KEY = {"OPENAI_API_KEY": "o-key"}, {"DASHSCOPE_API_KEY": "d-key"}
BOTH_KEYS = OPENAI_KEY | DASHSCOPE_KEY
BEIJING, SINGAPORE = "https://dashscope.aliyuncs.com", "https://dashscope-intl.aliyuncs.com"
GATEWAY = "https://gateway.example.com/v1"
ZAI, MOONSHOT = "https://api.z.ai/api/paas/v4", "https://api.moonshot.ai/v1"
MODELS_PAGE = Path(__file__).parents[3] / "docs" / "models.md"


@pytest.fixture
def resolver(monkeypatch):
    """A function that sets environment variables, and returns an endpoint's provider, URL and key."""
    for vendor in VENDORS.values():
        monkeypatch.delenv(vendor.key_variable, raising=False)

    def resolve_with_variables(endpoint, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        address = endpoint.resolve_address()
        return address.provider, address.url, address.key

    return resolve_with_variables


@pytest.mark.parametrize(
    ("endpoint", "variables", "expected"),
    [
        (Endpoint("gpt-5.5"), BOTH_KEYS, ("openai", "https://api.openai.com/v1", "o-key")),
        (Endpoint("qwen3.7-plus"), BOTH_KEYS, ("dashscope", f"{BEIJING}/api/v1", "d-key")),
        (Endpoint("qwen3.7-plus", "openai"), BOTH_KEYS, ("openai", f"{BEIJING}/compatible-mode/v1", "d-key")),
        (Endpoint("unheard-of"), DASHSCOPE_KEY, ("dashscope", f"{BEIJING}/api/v1", "d-key")),
        (
            Endpoint("deepseek-flash"),
            BOTH_KEYS | {"DEEPSEEK_API_KEY": "k"},
            ("openai", "https://api.deepseek.com/v1", "k"),
        ),
        (Endpoint("kimi-k3"), BOTH_KEYS | {"MOONSHOT_API_KEY": "k"}, ("openai", "https://api.moonshot.cn/v1", "k")),
        (Endpoint("kimi-k3", base_url=MOONSHOT), BOTH_KEYS | {"MOONSHOT_API_KEY": "k"}, ("openai", MOONSHOT, "k")),
        (Endpoint("glm-5.4"), BOTH_KEYS | {"ZAI_API_KEY": "k"}, ("openai", ZAI, "k")),
        (Endpoint("m", base_url=ZAI), BOTH_KEYS | {"ZAI_API_KEY": "k", "ZHIPUAI_API_KEY": "z"}, ("openai", ZAI, "k")),
        (Endpoint("claude-x"), OPENAI_KEY | {"OPENAI_BASE_URL": GATEWAY}, ("openai", GATEWAY, "o-key")),
        (Endpoint("m", base_url=f"{GATEWAY}/chat/completions"), BOTH_KEYS, ("openai", GATEWAY, "o-key")),
        (Endpoint("m", base_url=GATEWAY, key_variable="K"), BOTH_KEYS | {"K": ' "k"\n'}, ("openai", GATEWAY, "k")),
        (Endpoint("qwen3.5:9b", base_url="http://localhost:11434"), {}, ("openai", "http://localhost:11434/v1", "")),
        (
            Endpoint("m", base_url="http://192.168.1.9:8000/v1/"),
            DASHSCOPE_KEY,
            ("openai", "http://192.168.1.9:8000/v1", ""),
        ),
        (Endpoint("m", base_url=SINGAPORE), BOTH_KEYS, ("dashscope", f"{SINGAPORE}/api/v1", "d-key")),
        (
            Endpoint("m", "dashscope", f"{SINGAPORE}/compatible-mode/v1"),
            BOTH_KEYS,
            ("openai", f"{SINGAPORE}/compatible-mode/v1", "d-key"),
        ),
        (
            Endpoint("qwen3.7-plus"),
            BOTH_KEYS | {"DASHSCOPE_REGION": "ap-southeast-1"},
            ("dashscope", f"{SINGAPORE}/api/v1", "d-key"),
        ),
        (
            Endpoint("qwen3.7-plus"),
            BOTH_KEYS | {"DASHSCOPE_REGION": "eu-central-1", "DASHSCOPE_WORKSPACE": "ws"},
            ("dashscope", "https://ws.eu-central-1.maas.aliyuncs.com/api/v1", "d-key"),
        ),
        (Endpoint("qwen3.7-plus", "openai"), BOTH_KEYS | {"DASHSCOPE_BASE_URL": GATEWAY}, ("openai", GATEWAY, "d-key")),
        (
            Endpoint("qwen3.7-plus"),
            OPENAI_KEY | {"OPENAI_BASE_URL": f"{BEIJING}/compatible-mode/v1"},
            ("openai", f"{BEIJING}/compatible-mode/v1", "o-key"),
        ),
    ],
)
def test_provider_url_and_key_are_resolved_from_the_settings_and_environment(resolver, endpoint, variables, expected):
    assert resolver(endpoint, variables) == expected


@pytest.mark.parametrize(
    ("endpoint", "variables", "message_pattern"),
    [
        (Endpoint("gpt-5.5"), DASHSCOPE_KEY, "set OPENAI_API_KEY"),
        (Endpoint("qwen3.7-plus"), OPENAI_KEY, "set DASHSCOPE_API_KEY"),
        (Endpoint("m", base_url=f"{BEIJING}/compatible-mode/v1"), OPENAI_KEY, "set DASHSCOPE_API_KEY"),
        (Endpoint("m", "dashscope", "https://api.openai.com/v1"), DASHSCOPE_KEY, "set OPENAI_API_KEY"),
        (Endpoint("kimi-k3"), BOTH_KEYS, "set MOONSHOT_API_KEY"),
        (Endpoint("m", base_url=MOONSHOT), BOTH_KEYS, "set MOONSHOT_API_KEY"),
        (Endpoint("m", base_url=ZAI), BOTH_KEYS, "set ZAI_API_KEY"),
        (Endpoint("gemini-3.8-flash"), BOTH_KEYS, "set GEMINI_API_KEY"),
        (Endpoint("m", base_url="https://api.deepseek.com"), BOTH_KEYS, "set DEEPSEEK_API_KEY"),
        (Endpoint("m", base_url="https://anyones-bucket.oss.aliyuncs.com/v1"), DASHSCOPE_KEY, "No key"),
        (Endpoint("m", base_url=GATEWAY), {"OPENAI_API_KEY": "sk-proj-key"}, "not sent to gateway.example.com"),
        (Endpoint("gpt-5.5", key_variable="sk-pasted-key"), BOTH_KEYS, "not the key"),
        (Endpoint("gpt-5.5"), {"OPENAI_API_KEY": "你的密钥-key"}, "Copy the key again"),
        (Endpoint("m", base_url="localhost:8000"), {}, "should look like"),
        (Endpoint("m", base_url="http://localhost:port"), {}, "should look like"),
        (Endpoint("qwen3.7-plus"), BOTH_KEYS | {"DASHSCOPE_REGION": "us-east-1"}, "DASHSCOPE_WORKSPACE"),
        (Endpoint(" "), BOTH_KEYS, "--model"),
    ],
)
def test_invalid_endpoint_error_gives_the_fix_without_the_key(resolver, endpoint, variables, message_pattern):
    with pytest.raises(SetupError, match=message_pattern) as error_info:
        resolver(endpoint, variables)
    assert "-key" not in str(error_info.value)


@pytest.mark.parametrize(
    "command", re.findall(r"^.*python run\.py.*$", MODELS_PAGE.read_text(encoding="utf-8"), re.MULTILINE)
)
def test_each_documented_command_sets_the_required_key(resolver, command):
    variables, flags = dict(re.findall(r"(\w+)=(\S+)", command)), dict(re.findall(r"--([\w-]+) ([^-\s]\S*)", command))
    _, url, key = resolver(Endpoint(flags["model"], base_url=flags.get("base-url")), variables)
    assert key == ("" if "localhost" in url else "...")
