"""Brings a dataset to a folder on this machine. The user's own files are only ever read."""

from pathlib import Path

from modelzoo.cache import cache_entry, cached_folder, code_key, content_key, file_key
from modelzoo.config.schema import Dataset
from modelzoo.data.archive import extract_archive
from modelzoo.data.fan_simulator import write_fan_dataset
from modelzoo.data.formats import is_recording
from modelzoo.data.locations import SIMULATED, is_simulated, is_url, without_secrets
from modelzoo.errors import UserError
from modelzoo.reporter import Advance, Reporter

SIMULATORS = {f"{SIMULATED}fan_blade": write_fan_dataset}
CONNECT_SECONDS, READ_SECONDS = 5, 30


def dataset_path(settings: Dataset, reporter: Reporter) -> Path:
    """A folder, or one table."""
    location = settings.input_data_path
    if is_simulated(location):
        if location not in SIMULATORS:
            raise UserError(f"dataset.input_data_path: there is no {location}. There is {', '.join(SIMULATORS)}.")
        return cached_folder(
            "simulated", content_key(location, code_key()), lambda to: SIMULATORS[location](to, reporter)
        )
    path = _download(settings, reporter) if is_url(location) else Path(location)
    if path.is_dir():
        if settings.sha256:
            raise UserError(f"dataset.sha256 checks an archive, but {path} is a folder. Remove the key.")
        return path
    if not path.is_file():
        raise UserError(f"dataset.input_data_path: {path} does not exist.")
    digest, name = file_key(path), without_secrets(location)
    _check_digest(digest, settings, name)
    if is_recording(path):
        return path
    try:
        return cached_folder("archives", digest[:32], lambda folder: extract_archive(path, name, folder, reporter))
    except UserError:
        if is_url(location):  # or an error page that came with status 200 would stay for good
            path.unlink()
            path.parent.rmdir()
        raise


def _check_digest(digest: str, settings: Dataset, name: str) -> None:
    if settings.sha256 not in (None, digest):
        raise UserError(f"{name} has the SHA-256 {digest}, but dataset.sha256 expects {settings.sha256}.")


class DownloadBar:
    """The part of tqdm's interface that pooch uses."""

    total = 0

    def __init__(self, advance: Advance) -> None:
        self._advance = advance

    def update(self, count: int) -> None:
        self._advance(total=self.total or None, advance=count)

    def reset(self) -> None:
        self._advance(completed=0)

    def close(self) -> None:
        self._advance(refresh=True)


def _download(settings: Dataset, reporter: Reporter) -> Path:
    url, name = settings.input_data_path, without_secrets(settings.input_data_path)
    key = content_key(url, settings.sha256)
    if not settings.enable and not cache_entry("downloads", key).is_dir():
        raise UserError(f"dataset.enable is false, and {name} has not been downloaded before. Set it to true.")

    def fill(folder: Path) -> None:
        import pooch
        import requests

        try:
            with reporter.progress("Downloading", None) as advance:
                timeout = (CONNECT_SECONDS, READ_SECONDS)
                download = pooch.HTTPDownloader(DownloadBar(advance), chunk_size=1 << 16, timeout=timeout)
                download(url, folder / "archive", None)
        except requests.RequestException as error:
            answer = error.response
            reason = "the connection failed" if answer is None else f"the server answered {answer.status_code}"
            raise UserError(
                f"cannot download {name}: {reason}.\nDownload the file another way, and give its path with "
                "--set dataset.input_data_path=FILE"
            ) from None
        _check_digest(file_key(folder / "archive"), settings, name)

    return cached_folder("downloads", key, fill) / "archive"
