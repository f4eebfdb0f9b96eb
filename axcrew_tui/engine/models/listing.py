"""Asking a model server what it serves."""

import aiohttp

from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.models.direct import proxy_for
from axcrew_tui.engine.models.protocols import url_of


async def served_models(url: str, key: str = "") -> list[str]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        async with aiohttp.request(
            "GET",
            url_of(url, "models"),
            headers=headers,
            proxy=proxy_for(url),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=10),
        ) as response:
            if response.status != 200:
                raise CrewError(
                    "provider", f"{url} answered with HTTP {response.status}.", "Check the URL and key."
                )
            return [str(model["id"]) for model in (await response.json(content_type=None))["data"] or ()]
    except (aiohttp.ClientError, TimeoutError) as error:
        raise CrewError("connection", f"Nothing answers at {url}.", "Is the server running?") from error
    except (ValueError, LookupError, TypeError) as error:
        raise CrewError("provider", f"{url} sent no list of models.", "Type the model's name.") from error
