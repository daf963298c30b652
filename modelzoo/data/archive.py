"""Unpacks zip and tar archives: regular files only, inside one folder, within stated limits."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from pathlib import Path, PureWindowsPath
from typing import IO

from modelzoo.errors import UserError, some_of
from modelzoo.reporter import Reporter

MAX_MEMBERS = 500_000
MAX_EXPANSION = 200  # times the archive's size, once past FREE_BYTES
FREE_BYTES = 256 << 20
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, ZstdError, RuntimeError)
Member = tuple[str, int, IO[bytes] | None]


def most_unpacked_bytes(packed_bytes: int) -> int:
    return max(FREE_BYTES, MAX_EXPANSION * packed_bytes)


def extract_archive(archive: Path, name: str, folder: Path, reporter: Reporter) -> None:
    room, skipped = most_unpacked_bytes(archive.stat().st_size), []
    try:
        with reporter.progress("Unpacking", archive.stat().st_size) as advance, archive.open("rb") as stream:
            for count, (member, size, content) in enumerate(_members(stream)):
                room -= size
                if room < 0 or count == MAX_MEMBERS:
                    raise UserError(
                        f"{name} has over {MAX_MEMBERS:,} files, or expands over {MAX_EXPANSION} times. "
                        "If you trust it, unpack it yourself and give the folder."
                    )
                path = PureWindowsPath(member)  # splits at either kind of slash, and knows drives
                if path.anchor or ".." in path.parts:
                    raise UserError(f"{name} holds {member!r}, which points outside it. The archive is refused.")
                if content is None:
                    skipped.append(member)
                    continue
                target = folder.joinpath(*path.parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                advance(completed=stream.tell())
            advance(completed=archive.stat().st_size)
    except DAMAGE as error:
        raise UserError(
            f"{name} is not a whole, unencrypted zip or tar archive. Get it again, or give a folder."
        ) from error
    if skipped:
        reporter.warn(f"links and devices in {name} were not unpacked: {some_of(skipped)}.")


def _members(stream: IO[bytes]) -> Iterator[Member]:
    """Everything but folders. What is not a regular file has no content."""
    if stream.read(2) == b"PK":
        with zipfile.ZipFile(stream) as zipped:
            for info in zipped.infolist():
                if not info.filename.endswith(("/", "\\")):
                    yield (
                        info.filename,
                        info.file_size,
                        None if stat.S_ISLNK(info.external_attr >> 16) else zipped.open(info),
                    )
        return
    stream.seek(0)
    with tarfile.open(fileobj=stream) as tar:
        for entry in tar:
            if not entry.isdir():
                yield entry.name, entry.size, tar.extractfile(entry) if entry.isfile() else None
        # tarfile takes a file that is cut between two members for a whole one.
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError
