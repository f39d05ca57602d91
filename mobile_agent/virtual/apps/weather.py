"""The Weather app. Its package name is unrelated to its label, so it can be found by name only in the launcher."""

from functools import partial
from typing import NamedTuple

from mobile_agent.virtual.ui.app import App, SystemServices
from mobile_agent.virtual.ui.view import View
from mobile_agent.virtual.ui.widgets import make_app_bar, make_column, make_icon, make_list_item, make_list_view


class Forecast(NamedTuple):
    sky: str
    temperature: int
    humidity: int


SKY_ICONS = {"Sunny": "wb_sunny", "Cloudy": "cloud", "Rain": "water_drop"}
FORECASTS = {
    "London": Forecast("Rain", 14, 81),
    "Paris": Forecast("Cloudy", 17, 64),
    "Sydney": Forecast("Sunny", 22, 55),
    "Toronto": Forecast("Cloudy", 11, 60),
    "北京": Forecast("Sunny", 26, 32),
    "上海": Forecast("Rain", 23, 88),
}


class Weather(App):
    name = "weather"
    package = "com.qx7.mobile.a01"
    icon = "wb_sunny"
    color = "#2f9be0"

    def __init__(self, system: SystemServices) -> None:
        super().__init__(system)
        self.forecasts = dict(FORECASTS)

    def open_initial_pages(self) -> None:
        self.open_page("cities", self._build_cities_page)

    def _build_cities_page(self) -> View:
        rows = (
            make_list_item(
                city,
                leading_view=make_icon("location_on", color="primary"),
                trailing_view=make_icon("chevron_right", color="muted"),
                on_tap=partial(self.open_page, "city", partial(self._build_city_page, city)),
            )
            for city in self.system.order_rows(self.forecasts)
        )
        return make_column(make_app_bar("Weather"), make_list_view(rows))

    def _build_city_page(self, city: str) -> View:
        sky, temperature, humidity = self.forecasts[city]
        rows = [
            make_list_item("Sky", sky),
            make_list_item("Temperature", f"{temperature}°C"),
            make_list_item("Humidity", f"{humidity}%"),
        ]
        return make_column(
            make_app_bar(city, self.close_page),
            make_icon(SKY_ICONS[sky], 120, color=self.color, height=180),
            make_list_view(rows),
        )
