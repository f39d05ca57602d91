"""Tests of settings loading: precedence, file formats, path resolution and error messages."""

import re
from pathlib import Path

import pytest

from mobile_agent.errors import UsageError
from mobile_agent.runtime.factory import resolve_endpoint
from mobile_agent.settings import load_settings
from mobile_agent.text_files import parse_text_or_path


def write_settings_file(directory, text, name="settings.toml", encoding="utf-8"):
    (directory / name).write_bytes(text.encode(encoding))
    return directory / name


def test_arguments_override_environment_which_overrides_file(tmp_path, monkeypatch):
    config = write_settings_file(
        tmp_path, 'model = "a"\nmax_steps = 1\nreflection_switch = false\n[variables]\nx = 1\ny = "file"'
    )
    monkeypatch.setenv("MOBILE_AGENT_MODEL", "b")
    monkeypatch.setenv("MOBILE_AGENT_MAX_STEPS", "2")
    settings = load_settings(config, model="c", max_steps=None, variables={"y": "flag"})
    assert (settings.model, settings.max_steps, settings.reflection_switch) == ("c", 2, False)
    assert settings.variables == {"x": "1", "y": "flag"}


@pytest.mark.parametrize(
    ("name", "text"), [("a.toml", '\r\nadd_info = "提示"\r\n\r\n'), ("a.JSON", '{\r\n"add_info": ["提示"]}')]
)
def test_file_with_bom_and_crlf_is_parsed(tmp_path, name, text):
    assert load_settings(write_settings_file(tmp_path, text, name, "utf-8-sig")).add_info == ("提示",)


@pytest.mark.parametrize(
    ("text", "encoding", "expected_message"),
    [
        ("reflection_swich = false", "utf-8", "Did you mean 'reflection_switch'"),
        ('api_key = "sk-123"', "utf-8", "key_variable"),
        ('planning_model = { modle = "x" }', "utf-8", "Did you mean 'model'"),
        ("[variables]\nprice = 1.50", "utf-8", "variables.price is invalid: put the value in quotes"),
        ("expect = 3.10", "utf-8", "put the value in quotes"),
        ("max_steps = 0", "utf-8", "max_steps is invalid: .* greater than 0, got 0"),
        ("model ＝ “qwen”", "utf-8", "ASCII"),
        ('add_info = "提示"', "gbk", "UTF-8"),
        ('model = "a"', "utf-16", "UTF-8"),
        ("#" * 1_000_001, "utf-8", "limit"),
    ],
    ids=range(10),
)
def test_invalid_file_is_rejected_with_the_cause(tmp_path, text, encoding, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        load_settings(write_settings_file(tmp_path, text, encoding=encoding))


def test_relative_paths_resolve_against_the_file_directory(tmp_path):
    settings = load_settings(write_settings_file(tmp_path, 'add_info = ["tips.md", "Be brief"]\nknowledge = "cards"'))
    assert (settings.add_info, settings.knowledge) == ((tmp_path / "tips.md", "Be brief"), (tmp_path / "cards",))


def test_model_on_another_server_does_not_inherit_the_main_key(tmp_path):
    text = 'model = "a"\nkey_variable = "MAIN"\nplanning_model = { model = "b", base_url = "http://127.0.0.1:1/v1" }'
    settings = load_settings(write_settings_file(tmp_path, text))
    assert resolve_endpoint(settings).key_variable == "MAIN"
    assert resolve_endpoint(settings, settings.planning_model).key_variable != "MAIN"


def test_missing_file_name_is_parsed_as_a_path():
    assert all(parse_text_or_path(name) == Path(name) for name in ("flows/typo.txt", "流程/发消息.txt", "/my tips.md"))
    assert all(parse_text_or_path(text) == text for text in ("Open notes.txt", "打开notes.txt", "~5 items", "x" * 5000))


def test_tilde_in_argument_expands_to_home_directory():
    assert load_settings(runs_dir="~/runs").runs_dir == Path.home() / "runs"


@pytest.mark.parametrize(
    ("setting", "value", "is_relative_to_file"),
    [
        ("adb_path", "./adb", True),
        ("adb_path", "tools/adb", True),
        ("adb_path", "platform-tools", True),
        ("adb_path", "sh", False),
        ("adb_path", "adb-on-another-host", False),
        ("adb_path", "/opt/android/adb", False),
        ("icon_model", "icons.pt", True),
        ("icon_model", "weights/missing.pt", True),
        ("icon_model", "weights/icons/best.pt", True),
        ("icon_model", "owner/detector", False),
        ("icon_model", "owner/detector/model.pt", False),
    ],
)
def test_relative_paths_resolve_from_the_file_and_names_are_unchanged(
    tmp_path, monkeypatch, setting, value, is_relative_to_file
):
    directory = tmp_path / "config"
    (directory / "weights/icons").mkdir(parents=True)
    (directory / "platform-tools").mkdir()
    (directory / "weights/icons/best.pt").touch()
    (directory / "sh").touch()
    write_settings_file(directory, f'{setting} = "{value}"')
    monkeypatch.chdir(tmp_path)
    expected = str(directory / value) if is_relative_to_file else value
    assert getattr(load_settings("config/settings.toml"), setting) == expected
    assert getattr(load_settings(**{setting: value}), setting) == value


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("API_url", "Did you mean 'base_url'"),
        ("token", "OPENAI_API_KEY.*key_variable"),
        ("qwen_api", "DASHSCOPE_API_KEY"),
        ("instruction", "--instruction"),
        ("caption_call_method", "caption_model.*base_url"),
        ("apiKey", "OPENAI_API_KEY"),
        ("GEMINI_API_KEY", "variable GEMINI_API_KEY"),
        ("api_base", "'base_url'"),
        ("base-url", "'base_url'"),
        ("task", "--instruction"),
        ("serial", "'device'"),
        ("model_name", "'model'"),
        ("timeout", "'model_timeout'"),
        ("max_token", "'max_tokens'"),
        ("temperature", "model_parameters"),
        ("extra_body", "'model_parameters'"),
        ("planning_model.API_url", "'planning_model.API_url'. Did you mean 'base_url'"),
        ("planning_model.extra_body", "Did you mean 'parameters'"),
    ],
)
def test_unknown_key_hint_names_the_replacement(tmp_path, key, expected):
    with pytest.raises(UsageError, match=expected) as error_info:
        load_settings(write_settings_file(tmp_path, f'{key} = "sk-private"'))
    assert "sk-private" not in str(error_info.value)


def test_all_unknown_keys_of_a_mobile_agent_v2_file_are_reported_together(tmp_path):
    unknown_keys = ["instruction", "API_url", "token", "caption_call_method", "qwen_api"]
    lines = [f'{key} = ""' for key in ("adb_path", "caption_model", "add_info", *unknown_keys)]
    with pytest.raises(UsageError) as error_info:
        load_settings(
            write_settings_file(tmp_path, "\n".join([*lines, "reflection_switch = true", "memory_switch = true"]))
        )
    assert re.findall(r"unknown key '(\w+)'", str(error_info.value)) == unknown_keys


def test_validation_error_omits_a_value_that_may_be_a_key():
    with pytest.raises(UsageError, match="planning_model is invalid") as error_info:
        load_settings(planning_model='{"model": "m", "api_key": "sk-private"}')
    assert "sk-private" not in str(error_info.value)
