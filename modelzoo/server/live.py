"""The live view's WebSocket: each window of a browser's microphone, or of a board at a serial port."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict

import numpy as np
import soxr
from anyio import to_thread
from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect

from codegen.execution import Watcher
from codegen.front_end import to_samples
from modelzoo import api
from modelzoo.data.audio import FULL_SCALE
from modelzoo.data.rates import QUALITY
from modelzoo.decisions import reading
from modelzoo.errors import UserError
from modelzoo.records import Reading
from modelzoo.server.registry import Model
from modelzoo.server.service import Served, Service

MOST_VIEWS, MOST_MESSAGE_BYTES, RATES = 8, 1 << 18, (3000, 384_000)
MICROPHONE = ""
router = APIRouter(prefix="/api/v1")


class Listener:
    """The run's watch, fed a microphone's samples as they come."""

    def __init__(self, model: Model, rate: float) -> None:
        if not model.hears:
            raise UserError(f"{model.title} was not trained on one channel of sound.")
        if not RATES[0] <= rate <= RATES[1]:
            raise UserError(f"the microphone's rate must be from {RATES[0]:,} to {RATES[1]:,} Hz.")
        deployed, self._channels = model.load().deployed, model.run.results["data"]["channels"]
        self._detector, self._watcher, self._windows = deployed.detector, Watcher(deployed.host(), deployed.detector), 0
        wanted = deployed.detector.spec.sampling_rate
        self._resampler = None if rate == wanted else soxr.ResampleStream(rate, wanted, 1, "float64", QUALITY)

    def hear(self, message: bytes | None) -> list[Reading]:
        if message is None or len(message) % 4 or not np.isfinite(values := np.frombuffer(message, "<f4")).all():
            raise UserError("a message must hold samples from -1 to 1, as little-endian 32-bit floats.")
        rows = values.astype(np.float64)[:, None] * FULL_SCALE
        rows = self._resampler.resample_chunk(rows) if self._resampler else rows
        readings = []
        for report in self._watcher.feed(to_samples(rows, self._detector.sample_scale), after_gap=False):
            self._windows += 1
            readings.append(
                reading(report, self._detector.spec.rows_for(self._windows), self._detector, self._channels)
            )
        return readings


@router.websocket("/live")
async def live(socket: WebSocket, service: Served, model: str = "", port: str = MICROPHONE, rate: float = 0) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            with _one_view(service, port):
                chosen = await to_thread.run_sync(service.model, model)
                await (_watch_board(socket, service, chosen, port) if port else _listen(socket, chosen, rate))
        except (UserError, HTTPException) as error:
            await socket.send_json({"error": error.detail if isinstance(error, HTTPException) else str(error)})
            await socket.close()


@contextmanager
def _one_view(service: Service, source: str) -> Iterator[None]:
    if source != MICROPHONE and source in service.live:
        raise UserError(f"another page is watching {source}. Stop it there, and try again.")
    if len(service.live) >= MOST_VIEWS:
        raise UserError(f"{MOST_VIEWS} live views are open, which is the limit.")
    service.live.append(source)
    try:
        yield
    finally:
        service.live.remove(source)


async def _listen(socket: WebSocket, model: Model, rate: float) -> None:
    listener = await to_thread.run_sync(Listener, model, rate)
    await socket.send_json({"ready": True})
    while (message := await socket.receive())["type"] != "websocket.disconnect":
        for each in await to_thread.run_sync(listener.hear, message.get("bytes")):
            await _send(socket, each)


async def _watch_board(socket: WebSocket, service: Service, model: Model, port: str) -> None:
    if port not in await to_thread.run_sync(service.ports):
        raise UserError(f"{port} is not a USB serial port. Plug the board in, or start the server with --board.")
    with closing(api.monitor(model.run.folder, port)) as readings:
        while each := await to_thread.run_sync(lambda: next(readings, None)):
            await _send(socket, each)


async def _send(socket: WebSocket, each: Reading) -> None:
    score = None if math.isnan(each.score) else each.score
    await socket.send_json(asdict(each) | {"score": score})
