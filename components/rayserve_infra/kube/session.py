"""What the calls to one cluster share, so that many services cost little more than one."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable

from rayserve_infra.kube.credentials import ClientMaker, Credentials, sign_in
from rayserve_infra.spec.model import Json

_FRESH_S = 60
_GATHER_S = 0.05
# Their names go into one URL.
_MOST_IN_A_LIST = 50
_CALLS_AT_FULL_PACE = 10
_SLOWEST_PACE = 5


class Session:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.calls = 0
        """How many are under way."""
        self._signed_in: asyncio.Task[ClientMaker] | None = None
        self._fresh_until = 0.0
        self._gathering: dict[Hashable, tuple[set[str], asyncio.Task[list[Json]]]] = {}

    async def sign_in(self, instead_of: ClientMaker | None) -> ClientMaker:
        """Once for all, since an exec plugin can take seconds. `instead_of` is a sign-in that no longer works."""
        last = self._signed_in
        if last is None or (
            last.done() and (last.exception() or last.result() is instead_of or time.monotonic() > self._fresh_until)
        ):
            last = self._signed_in = asyncio.create_task(sign_in(self.credentials))
            self._fresh_until = time.monotonic() + _FRESH_S
        return await asyncio.shield(last)

    async def together(
        self, kind: Hashable, name: str, read: Callable[[set[str]], Awaitable[list[Json]]]
    ) -> list[Json]:
        """One `read` for all the names that are asked for at once. It starts after each asked, so it is never stale."""
        if self.calls < 2:
            return await read({name})

        async def gather(names: set[str]) -> list[Json]:
            await asyncio.sleep(_GATHER_S)
            if self._gathering.get(kind, [None])[0] is names:
                del self._gathering[kind]
            return await read(names)

        if kind not in self._gathering or len(self._gathering[kind][0]) >= _MOST_IN_A_LIST:
            names: set[str] = set()
            self._gathering[kind] = names, asyncio.create_task(gather(names))
        names, reading = self._gathering[kind]
        names.add(name)
        return await asyncio.shield(reading)

    async def pause(self, seconds: float) -> None:
        """Between two polls. Many poll less often, and on the same beat, so that they can share their lists."""
        beat = seconds * min(1 + self.calls // _CALLS_AT_FULL_PACE, _SLOWEST_PACE)
        await asyncio.sleep(beat - time.monotonic() % beat if self.calls > 1 else seconds)
