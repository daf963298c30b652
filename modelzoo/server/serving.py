"""Checks the settings, opens the port, and runs the server."""

import ipaddress
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn

from modelzoo.errors import UserError
from modelzoo.records import load_run
from modelzoo.reporter import Reporter

PROJECTS, SHORTEST_TOKEN, CLOSING_SECONDS = Path("data", "projects"), 16, 5
NEW_TOKEN = 'python -c "import secrets; print(secrets.token_urlsafe())"'


def serve(
    places: Sequence[Path],
    host: str,
    port: int,
    database: Path,
    token: str | None,
    allowed_hosts: Sequence[str],
    boards: Sequence[str],
    reporter: Reporter,
) -> None:
    with _listen(host, port, token) as listener:
        # Only now, so that a wrong setting is told at once.
        from modelzoo.server.application import create_app
        from modelzoo.server.database import open_database
        from modelzoo.server.guard import Access
        from modelzoo.server.live import MOST_MESSAGE_BYTES
        from modelzoo.server.registry import Registry
        from modelzoo.server.service import Service

        registry = Registry(places or [PROJECTS])
        for place in places:
            _check_place(place, any(each.run.folder.is_relative_to(place.resolve()) for each in registry.models))
        names = {*allowed_hosts, *[host, socket.gethostname()] * bool(token)}
        service = Service(registry, open_database(database), Access(frozenset(map(str.lower, names)), token), boards)
        if active := registry.find(None):
            active.load()
            reporter.say(f"Models: {len(registry.models)}. Active: {active.title}, from {active.run.folder}.")
        else:
            reporter.say("There is no finished run yet. One will appear on the pages once it is trained.")
        address, port = listener.getsockname()[:2]
        shown = "localhost" if ipaddress.ip_address(address).is_unspecified else f"[{host}]" if ":" in host else host
        reporter.say(f"Predictions are kept in {database}.\nServing on http://{shown}:{port}/ until Ctrl+C.")
        settings = uvicorn.Config(
            create_app(service),
            log_level="warning",
            ws_max_size=MOST_MESSAGE_BYTES,
            timeout_graceful_shutdown=CLOSING_SECONDS,
        )
        try:
            uvicorn.Server(settings).run([listener])
        finally:
            service.database.dispose()  # folds the write-ahead log into the file


def _listen(host: str, port: int, token: str | None) -> socket.socket:
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise UserError(f"the token needs at least {SHORTEST_TOKEN} characters. To make one: {NEW_TOKEN}")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not (token or ipaddress.ip_address(address[0]).is_loopback):
            raise UserError(
                f"other computers can reach {host}, so the server needs a token. Set MODELZOO_TOKEN to the output of: "
                f"{NEW_TOKEN}"
            )
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from error
    # Connections inherit it. Without it, each answer on one that is kept open waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _check_place(place: Path, has_runs: bool) -> None:
    if not place.is_dir():
        raise UserError(f"{place} is not a folder. Name a run's folder, which holds its report.html.")
    if not has_runs and (place / "status.json").exists():
        load_run(place)
        raise UserError(f"{place} holds no model: its run did not finish, or only prepared the data.")
