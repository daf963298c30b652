import hashlib
import io
import shutil
import socket
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from modelzoo import UserError
from modelzoo.config.schema import Dataset
from modelzoo.data import archive
from modelzoo.data.source import dataset_path
from modelzoo.reporter import Reporter


def fetch(location, **settings):
    return dataset_path(Dataset(input_data_path=str(location), **settings), Reporter(quiet=True))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def server(tmp_path):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}", requests
        running.shutdown()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar", "zstdtar"])
def test_archives_unpack_into_the_cache_and_cut_ones_are_refused(kind, small_dataset, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "fans", kind, small_dataset))
    assert contents(fetch(path)) == contents(small_dataset)
    assert list(tmp_path.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="not a whole"):
        fetch(path)


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar", "xztar", "zstdtar"])
def test_an_archive_with_damage_inside_is_refused(kind, small_dataset, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "fans", kind, small_dataset))
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : -200] = bytes(len(content) - len(content) // 2 - 200)
    path.write_bytes(content)
    with pytest.raises(UserError, match="not a whole"):
        fetch(path)


def test_a_tar_cut_between_members_is_refused(small_dataset, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "fans", "tar", small_dataset))
    with tarfile.open(path) as tar:
        path.write_bytes(path.read_bytes()[: tar.getmembers()[-1].offset])
    with pytest.raises(UserError, match="not a whole"):
        fetch(path)


@pytest.mark.parametrize("name", ["../escaped.csv", "a\\..\\..\\escaped.csv", "C:/escaped.csv"])
def test_a_member_outside_the_archive_is_refused(name, tmp_path):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as zipped:
        zipped.writestr(name, "1")
    with pytest.raises(UserError, match="points outside"):
        fetch(tmp_path / "bad.zip")


def test_links_are_not_unpacked(tmp_path):
    with tarfile.open(tmp_path / "links.tar", "w") as tar:
        link = tarfile.TarInfo("folder")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        tar.addfile(tarfile.TarInfo("folder/file.csv"), io.BytesIO())
    assert list(contents(fetch(tmp_path / "links.tar"))) == [Path("folder/file.csv")]
    assert not (tmp_path / "file.csv").exists()


def test_an_archive_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "FREE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("zeros.csv", bytes(1 << 20))
    with pytest.raises(UserError, match="expands over 200 times"):
        fetch(tmp_path / "large.zip")


def test_a_download_is_checked_and_made_once(server, small_dataset, tmp_path):
    host, requests = server
    digest = hashlib.sha256(Path(shutil.make_archive(tmp_path / "fans", "zip", small_dataset)).read_bytes()).hexdigest()
    url = f"http://{host}/fans.zip"
    with pytest.raises(UserError, match="has not been downloaded"):
        fetch(url, sha256=digest, enable=False)
    for enable in (True, True, False):
        assert contents(fetch(url, sha256=digest, enable=enable)) == contents(small_dataset)
    assert requests == ["/fans.zip"]
    with pytest.raises(UserError, match=f"has the SHA-256 {digest}"):
        fetch(url, sha256="0" * 64)


def test_a_bad_download_is_not_kept(server, small_dataset, tmp_path):
    (tmp_path / "fans.zip").write_text("<html>Please sign in</html>")
    with pytest.raises(UserError, match="not a whole"):
        fetch(f"http://{server[0]}/fans.zip")
    shutil.make_archive(tmp_path / "fans", "zip", small_dataset)
    assert contents(fetch(f"http://{server[0]}/fans.zip")) == contents(small_dataset)


def test_a_failed_download_says_how_to_supply_the_file_and_shows_no_secret(server):
    with pytest.raises(UserError, match=r"answered 404\.\n.*--set dataset\.input_data_path") as error:
        fetch(f"http://user:secret@{server[0]}/missing.zip?token=secret")
    assert "secret" not in str(error.value)
    with socket.socket() as closed, pytest.raises(UserError, match="the connection failed"):
        closed.bind(("127.0.0.1", 0))
        fetch(f"http://127.0.0.1:{closed.getsockname()[1]}/fans.zip")
