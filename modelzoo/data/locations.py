"""The three forms of `input_data_path`: a local path, a URL, or a simulator."""

from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import unquote, urlsplit

SIMULATED = "simulated:"


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def is_simulated(location: str) -> bool:
    return location.startswith(SIMULATED)


def is_local(location: str) -> bool:
    return not is_url(location) and not is_simulated(location)


def without_secrets(location: str) -> str:
    """A URL's user, password and query may be credentials, and run folders get passed around."""
    if not is_url(location):
        return location
    parts = urlsplit(location)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def short_name(location: str) -> str:
    if is_simulated(location):
        return location.replace(":", "_")
    path = PurePosixPath(unquote(urlsplit(location).path)) if is_url(location) else PureWindowsPath(location)
    return path.name.partition(".")[0] or "dataset"
