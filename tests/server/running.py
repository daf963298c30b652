"""A real server on a free port of loopback: in a thread, or as the command."""

import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from modelzoo.server.application import create_app
from modelzoo.server.database import open_database
from modelzoo.server.guard import Access
from modelzoo.server.registry import Registry
from modelzoo.server.service import Service


def client_of(address):
    return httpx.Client(base_url=address, timeout=120, trust_env=False)


@contextmanager
def serving(places, database, token=None, names=(), boards=()):
    service = Service(Registry(places), open_database(database), Access(frozenset(names), token), boards)
    server = uvicorn.Server(uvicorn.Config(create_app(service), log_level="warning", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
            service.database.dispose()


@contextmanager
def served_by_command(*arguments, **options):
    command = [sys.executable, "-m", "modelzoo", "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            with client_of(address) as client:
                yield client, process
        finally:
            process.kill()


def analyze(client, path, name=None, **fields):
    return client.post("/api/v1/audio/analyze", files={"file": (name or path.name, path.read_bytes())}, data=fields)
