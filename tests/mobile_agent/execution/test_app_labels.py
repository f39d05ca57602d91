"""Tests rules that name an app by its launcher label. The package names are unrelated to the labels."""

from contextlib import contextmanager

import pytest

from mobile_agent.virtual.apps.chat import Chat
from mobile_agent.virtual.apps.notes import Notes
from mobile_agent.virtual.apps.shop import Shop
from mobile_agent.virtual.apps.weather import Weather
from tests.support.fake_model_server import FakeModelServer
from tests.support.runs import FINISH, make_tap_reply, read_steps, run_task_on_phone, start_small_phone

PACKAGES = {Weather: Weather.package, Notes: "com.k3.b02", Chat: "com.z9.c03", Shop: "com.y5.d04"}
ENTRY_ROUTES = ["label", "package", "foreground", "icon"]


@pytest.fixture(autouse=True)
def opaque_packages(monkeypatch):
    for app, package in PACKAGES.items():
        monkeypatch.setattr(app, "package", package)


@contextmanager
def enter_app(app, route):
    """Yield a phone and the first line of a flow, which together bring `app` to the foreground by `route`."""
    label = app.name.title()
    with start_small_phone() as phone:
        if route == "foreground":
            phone.display.launch_app(app.package)
        first_lines = {"label": f'Launch "{label}"\n', "package": f"Open {app.package}\n", "icon": f"Tap {label}\n"}
        yield phone, first_lines.get(route, "")


def make_open_app_reply(name):
    return {"action": "open_app", "app": name}


@pytest.mark.parametrize("route", ENTRY_ROUTES)
def test_apps_allows_an_app_by_its_label(tmp_path, route):
    with enter_app(Weather, route) as (phone, first_line):
        result = run_task_on_phone(phone, f"{first_line}Tap London\nAssert Humidity", tmp_path, apps=["Weather"])
    assert result.ok, result.message


def test_apps_with_a_label_rejects_every_other_app(tmp_path):
    script = [
        make_open_app_reply("Shop"),
        make_open_app_reply("weather"),
        make_open_app_reply("Notes"),
        make_open_app_reply(Shop.package),
        {"action": "close_app", "app": "Weather"},
        FINISH,
    ]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        result = run_task_on_phone(phone, "Look around", tmp_path, model, apps=["Weather"])
    assert [step.executed for step in read_steps(result)] == [False, True, False, False, True, True]
    assert {page.partition("/")[0] for page in phone.display.visited} == {"launcher", "weather"}
    assert phone.events("stop") == [Weather.package]


def test_apps_with_a_label_rejects_another_foreground_app(tmp_path):
    with enter_app(Notes, "foreground") as (phone, _):
        assert not run_task_on_phone(phone, "Tap Shopping list", tmp_path, apps=["Weather"]).ok
    assert "notes/note" not in phone.display.visited


@pytest.mark.parametrize("target_package", ["com.android.settings", "com.example.calculator", "com.example.videos"])
def test_shortcut_with_an_allowed_label_does_not_allow_its_target_app(tmp_path, target_package):
    script = [make_open_app_reply("Weather"), {"action": "scroll", "direction": "down"}, FINISH]
    with start_small_phone() as phone, FakeModelServer(script) as model:
        phone.display.tap = lambda x, y: phone.display.launch_app(target_package)
        result = run_task_on_phone(phone, "Look around", tmp_path, model, apps=["Weather"])
    rejected_step = read_steps(result)[1]
    assert not rejected_step.executed and f'"Weather" opened {target_package}' in rejected_step.reason


@pytest.mark.parametrize("route", ENTRY_ROUTES)
@pytest.mark.parametrize(("rule", "is_approved"), [("pay@Shop", True), ("pay@Weather", False)])
def test_approve_applies_only_in_the_app_with_that_label(tmp_path, route, rule, is_approved):
    with enter_app(Shop, route) as (phone, first_line):
        result = run_task_on_phone(phone, f"{first_line}Tap Desk lamp\nTap Buy now", tmp_path, approve=[rule])
    assert result.status == ("success" if is_approved else "needs_person")
    assert len(phone.display.shop.orders) == is_approved
    assert phone.display.page.startswith("shop/")
    if route in ("label", "icon"):
        assert phone.events("key") == []


@pytest.mark.parametrize("route", ENTRY_ROUTES)
@pytest.mark.parametrize(("label", "is_typed"), [("Chat", True), ("Weather", False)])
def test_secret_is_typed_only_in_the_app_with_that_label(tmp_path, monkeypatch, route, label, is_typed):
    monkeypatch.setenv("CODE", "K7-xyzzy")
    with enter_app(Chat, route) as (phone, first_line):
        result = run_task_on_phone(phone, f'{first_line}Type "$CODE"\nTap Send', tmp_path, secrets=f"CODE@{label}")
    assert result.ok == is_typed
    assert phone.events("text") == ["K7-xyzzy"] * is_typed


def test_apps_and_open_app_resolve_a_name_by_the_same_knowledge_card(tmp_path):
    (tmp_path / "cards").mkdir()
    (tmp_path / "cards" / "forecast.md").write_text(f"# Forecast\npackage: {Weather.package}\n- Tap a city.")
    with (
        start_small_phone() as phone,
        FakeModelServer([make_open_app_reply("Forecast"), make_tap_reply("London"), FINISH]) as model,
    ):
        assert run_task_on_phone(
            phone, "Look around", tmp_path, model, apps=["Forecast"], knowledge=[tmp_path / "cards"]
        ).ok
    assert phone.display.page == "weather/city"


def test_app_that_was_opened_by_its_label_can_be_closed_by_it(tmp_path):
    with start_small_phone() as phone:
        result = run_task_on_phone(phone, "Open Weather\nClose Weather", tmp_path)
    assert result.ok, result.message
    assert Weather.package not in phone.display.foreground_activity


def test_rejection_of_an_unresolved_label_names_the_fix(tmp_path):
    with start_small_phone() as phone:
        result = run_task_on_phone(phone, 'Launch "Weather"', tmp_path, apps=[Weather.package])
    assert "add this one to apps" in result.message
