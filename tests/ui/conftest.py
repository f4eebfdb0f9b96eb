from contextlib import asynccontextmanager

import pytest

from tests.support.driving import User, app_on


@pytest.fixture
def crew_file(write, direct):
    def make(*agents, file="crews/team.json", **keys):
        write(file, {"defaults": direct, "crew": list(agents) or [{"name": "Helper"}], **keys})
        return file

    return make


@pytest.fixture
def using():
    @asynccontextmanager
    async def open_app(*paths, size=(140, 40), **options):
        async with app_on(*paths, **options).run_test(size=size, notifications=True) as pilot:
            await pilot.pause()
            yield User(pilot)

    return open_app
