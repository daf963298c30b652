"""What every route works with."""

import os
from collections.abc import Callable, Sequence
from typing import Annotated

import anyio
from fastapi import Depends, HTTPException, Path
from serial.tools.list_ports import comports
from sqlalchemy import Engine
from starlette.requests import HTTPConnection

from modelzoo.server.guard import Access
from modelzoo.server.history import History
from modelzoo.server.registry import Model, Registry


class Service:
    def __init__(self, registry: Registry, database: Engine, access: Access, boards: Sequence[str]) -> None:
        self.registry, self.database, self.history, self.access = registry, database, History(database), access
        self._boards, self._cores = boards, anyio.CapacityLimiter(os.cpu_count() or 1)
        self.live: list[str] = []  # the source of each live view

    def model(self, name: str | None) -> Model:
        if model := self.registry.find(name):
            return model
        if name:
            raise HTTPException(404, f"There is no model {name!r}. /api/v1/models lists them.")
        raise HTTPException(503, "There is no model yet. Train one with `modelzoo run`.")

    def ports(self) -> dict[str, str]:
        """With their descriptions. A client can open no other."""
        return {each: each for each in self._boards} | {
            each.device: f"{each.device} ({each.description})" for each in comports() if each.vid
        }

    async def compute[Result](self, work: Callable[[], Result]) -> Result:
        """More at once than there are cores would take more memory, and hold up the pages."""
        return await anyio.to_thread.run_sync(work, limiter=self._cores)


def found[Result](value: Result | None, number: int) -> Result:
    if not value:
        raise HTTPException(404, f"There is no prediction {number}. It may have been deleted.")
    return value


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
Number = Annotated[int, Path(ge=0, lt=2**63)]
