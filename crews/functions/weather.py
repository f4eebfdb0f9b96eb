"""The weather from Open-Meteo, which needs no key."""

from collections.abc import Mapping
from typing import Any

import aiohttp

# Each WMO weather code up to the number reads as the word.
SKIES = {
    1: "clear", 2: "partly cloudy", 3: "overcast", 48: "fog", 57: "drizzle", 67: "rain",
    77: "snow", 82: "rain showers", 86: "snow showers", 99: "thunderstorm",
}  # fmt: skip


async def get_weather(city: str, env: Mapping[str, str]) -> dict[str, str]:
    """The weather in a city now, today and tomorrow."""
    geocoding = env.get("GEOCODING_API_URL", "https://geocoding-api.open-meteo.com/v1")
    found = await _get(geocoding, "search", name=city.partition(",")[0].strip(), count=10)
    if not (places := found.get("results")):
        raise LookupError(f"There is no place called '{city}'.")
    region = city.partition(",")[2].strip().casefold()  # as in "Paris, Texas"
    place = next((each for each in places if region in _label(each).casefold()), places[0])
    forecast = await _get(
        env.get("WEATHER_API_URL", "https://api.open-meteo.com/v1"),
        "forecast",
        latitude=place["latitude"],
        longitude=place["longitude"],
        current="temperature_2m,weather_code,wind_speed_10m",
        daily="temperature_2m_min,temperature_2m_max,weather_code",
        forecast_days=2,
        timezone="auto",
    )
    now = forecast["current"]
    return {
        "place": _label(place),
        "now": f"{_sky(now['weather_code'])}, {now['temperature_2m']} °C, wind {now['wind_speed_10m']} km/h",
        "today": _day(forecast["daily"], 0),
        "tomorrow": _day(forecast["daily"], 1),
    }


async def _get(base_url: str, path: str, **query: str | float) -> Any:
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(20), trust_env=True) as session,
        session.get(f"{base_url.rstrip('/')}/{path}", params=query, raise_for_status=True) as response,
    ):
        return await response.json()


def _label(place: dict[str, Any]) -> str:
    return ", ".join(dict.fromkeys(place[key] for key in ("name", "admin1", "country") if key in place))


def _day(daily: dict[str, Any], day: int) -> str:
    low, high = daily["temperature_2m_min"][day], daily["temperature_2m_max"][day]
    return f"{_sky(daily['weather_code'][day])}, {low} to {high} °C"


def _sky(code: int) -> str:
    return next((word for highest, word in SKIES.items() if code <= highest), "unknown")
