"""Runs PlatformIO on a project."""

import importlib.util
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import requests

from targets.cores import TargetError

REACH_SECONDS = 4
KEPT_LINES = 15
DOWNLOAD = re.compile(r"Manager: Installing (?:git\+)?(?!\.|file:|symlink:)(.+)")


def run_platformio(project: Path, arguments: Sequence[str], show: Callable[[str], None]) -> None:
    if not importlib.util.find_spec("platformio"):
        raise TargetError("PlatformIO is not installed. Run: pip install 'mcu-modelzoo[boards]'")
    settings = {
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "No",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
        "PYTHONUNBUFFERED": "1",
    }
    command = [sys.executable, "-m", "platformio", "run", *arguments]
    last, reached = deque[str](maxlen=KEPT_LINES), set[str]()
    with subprocess.Popen(
        command,
        cwd=project,
        env=settings | dict(os.environ),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in map(str.rstrip, process.stdout or ()):
            show(line)
            last.append(line)
            # Left alone, PlatformIO would retry for minutes.
            if (download := DOWNLOAD.search(line)) and (source := _source(download[1])) not in reached:
                try:
                    requests.head(source, timeout=REACH_SECONDS).close()
                except requests.RequestException as error:
                    process.kill()
                    raise TargetError(
                        f"PlatformIO needs to download {download[1]}, but cannot reach {source}. Connect once, or set "
                        "HTTPS_PROXY; later builds need no network."
                    ) from error
                reached.add(source)
    if process.returncode:
        errors = [line for line in last if "error" in line.lower()] or last
        raise TargetError(f"PlatformIO failed in {project}:\n" + "\n".join(errors))


def _source(package: str) -> str:
    from platformio import __registry_mirror_hosts__

    address = re.match(r"(https?://)(?:[^/@]*@)?([^/]+)", package)
    return address[1] + address[2] if address else f"https://api.{__registry_mirror_hosts__[0]}"
