import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import modelzoo
from modelzoo.server.database import VERSION_TABLE, open_database
from modelzoo.server.tables import metadata
from tests.recordings import sound
from tests.server.running import analyze, served_by_command, serving


def test_the_migrations_give_the_tables_of_the_code(tmp_path):
    with open_database(tmp_path / "50% é?.sqlite").connect() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}), metadata)
            == []
        )
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_other_files_are_refused_and_left_as_they_are(tmp_path):
    open_database(tmp_path / "newer").dispose()
    for name, statement in (
        ("newer", f"UPDATE {VERSION_TABLE} SET version_num = '99'"),
        ("other", "CREATE TABLE a(b)"),
    ):
        with closing(sqlite3.connect(tmp_path / name)) as connection, connection:
            connection.execute(statement)
    (tmp_path / "text").write_text("my notes " * 100)
    for name, message in (("newer", "newer mcu-modelzoo"), ("other", "another program's"), ("text", "not a database")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(modelzoo.UserError, match=message):
            open_database(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_what_twenty_clients_were_told_survives_a_kill(detector, small_dataset, tmp_path):
    path, told, enough = small_dataset / "classes" / "Normal" / "normal_001.csv", [], threading.Event()

    def upload(number):
        with suppress(httpx.TransportError):
            while True:
                told.append(analyze(client, path, device=f"unit {number}").raise_for_status().json())
                if len(told) >= 50:
                    enough.set()

    with served_by_command(detector.folder, cwd=tmp_path) as (client, process), ThreadPoolExecutor(20) as pool:
        uploads = [pool.submit(upload, number) for number in range(20)]
        finished = enough.wait(120)
        process.kill()
        assert finished and [each.result() for each in uploads] == [None] * 20
    with serving([], tmp_path / "data" / "predictions.sqlite") as client:
        assert [client.get(f"/api/v1/predictions/{each['id']}").json() for each in told] == told
    assert len({each["id"] for each in told}) == len(told)


def test_a_deleted_predictions_number_and_details_are_gone_for_good(client, tmp_path):
    path = sound(tmp_path / "a.wav", 1)
    client.delete(f"/api/v1/predictions/{analyze(client, path).json()['id']}")
    assert analyze(client, path).json()["id"] == 2
    assert [client.get(f"/api/v1/predictions/{number}/heatmap").status_code for number in (1, 2)] == [404, 200]
