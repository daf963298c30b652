import csv
import io
import json
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import soundfile
from PIL import Image
from sqlalchemy import insert
from websockets.sync.client import connect

import modelzoo
from modelzoo.server.database import open_database
from modelzoo.server.history import prediction_row
from modelzoo.server.tables import predictions
from tests.recordings import SOUND_RATE, sound
from tests.server.running import analyze, serving


def test_a_recording_gets_the_decision_and_explanation_of_predict(client, diagnosis, tmp_path):
    for seed, hertz, level in ((1, 0, 0), (2, 700, 0.05), (3, 1300, 0.2)):
        path = sound(tmp_path / f"{seed}.wav", seed, hertz, level=level)
        found, (expected,) = analyze(client, path).json(), modelzoo.predict(diagnosis.folder, path, explain=True)
        keys = "verdict", "label", "confidence", "score", "severity", "agreeing"
        assert [found[key] for key in keys] == [getattr(expected, key) for key in keys]
        assert found["explanation"]["frequency_range"] == [expected.low_hz, expected.high_hz]
        assert client.get(f"/api/v1/predictions/{seed}").json() == found
    assert Image.open(io.BytesIO(client.get("/api/v1/predictions/3/heatmap").content)).size == (126, 24)


def test_a_table_of_vibration_is_probed_and_analyzed(client, detector, small_dataset):
    path, name = small_dataset / "classes" / "Anomaly" / "imbalance_001.csv", detector.results["run_hash"]
    signal = client.post("/api/v1/audio/upload", files={"file": path.open("rb")}, data={"model": name}).json()
    rows = np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:]
    assert (signal["rows"], signal["seconds"], signal["windows"]) == (4096, 1.024, 13)
    assert [max(each["highs"]) for each in signal["waveform"]] == pytest.approx(rows.max(axis=0), rel=1e-3)
    assert client.get("/api/v1/predictions").json()["total"] == 0
    found = analyze(client, path, model=name).json()
    assert (found["verdict"], found["confidence"]) == ("ANOMALY", None)
    assert found["score"] == modelzoo.predict(detector.folder, path)[0].score


def wav(samples, rate=SOUND_RATE, kind="wav"):
    soundfile.write(content := io.BytesIO(), samples, rate, format=kind)
    return content.getvalue()


def test_a_bad_upload_gets_its_cause_and_stores_nothing(client):
    for name, content, status, message in (
        ("a.wav", b"", 422, "a.wav is empty"),
        ("a.wav", b"RIFFnothing", 422, "a.wav cannot be read as audio"),
        ("a.mp3", b"x", 415, "must end in .wav"),
        ("a.csv.gz", b"x", 415, "must end in .wav"),
        ("a.wav", wav(np.zeros(100)), 422, "has 100 rows, but a window needs 2,006"),
        ("a.wav", wav(np.zeros(3000), rate=1), 422, "over 16,777,216 samples"),
        ("a.flac", wav(np.zeros(2**24 + 1, "i2"), kind="flac"), 422, "over 16,777,216 samples"),
        ("a.wav", bytes(50_000_001), 413, "over 50 MB"),
        ("a.csv", b"x\n1\nnan\n3\n", 422, "a.csv"),
        ("a.json", b"[]", 422, "a.json"),
        ("a.npy", b"x", 422, "a.npy"),
    ):
        answer = client.post("/api/v1/audio/analyze", files={"file": (name, content)})
        assert (answer.status_code, message in answer.json()["detail"]) == (status, True), answer.text
    for fields, status, message in (({"device": "x" * 81}, 422, "device"), ({"model": "?"}, 404, "no model '?'")):
        answer = client.post("/api/v1/audio/analyze", files={"file": ("a.wav", wav(np.zeros(9000)))}, data=fields)
        assert (answer.status_code, message in answer.json()["detail"]) == (status, True)
    assert "file: Field required" in client.post("/api/v1/audio/analyze", data={"device": "a"}).text
    assert client.get("/api/v1/predictions").json()["total"] == 0


def test_a_body_of_unstated_length_is_limited_too(client):
    def body():
        yield b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
        yield from [bytes(1_000_000)] * 51

    answer = client.post(
        "/api/v1/audio/upload", content=body(), headers={"content-type": "multipart/form-data; boundary=b"}
    )
    assert (answer.status_code, "over 50 MB" in answer.text) == (413, True)


def test_text_stays_text_in_the_export(client, tmp_path):
    context = {"device": '=HYPERLINK("x")', "environment": "a;=1+1", "notes": "@é\nb"}
    analyze(client, sound(tmp_path / "a.wav", 1), "C:\\in\\+1.wav", **context)
    text = client.get("/api/v1/predictions.csv").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert [row[key] for key in ("file", *context)] == ["'+1.wav", '\'=HYPERLINK("x")', "a;=1+1", "'@é\nb"]
    assert '"a;=1+1"' in text


def test_history_and_analytics_count_what_is_stored(tmp_path):
    today = datetime.now(UTC)
    kinds = [("NORMAL", "ok", "NONE"), ("ANOMALY", "worn", "LOW"), ("UNKNOWN_ANOMALY", "ok", "HIGH")]
    plain = {"model": "m", "model_title": "M", "environment": "", "notes": ""}
    rows = [
        prediction_row(
            plain
            | dict(zip(("verdict", "label", "severity"), kinds[at % 3], strict=True))
            | {"file": f"Übung_{at}.wav", "device": "100%" if at < 4 else "b"},
            today - timedelta(days=(59 - at) // 10),
        )
        for at in range(60)
    ]
    with open_database(tmp_path / "db").begin() as connection:
        connection.execute(insert(predictions), rows)
    with serving([], tmp_path / "db") as client:

        def get(path, **query):
            return client.get(f"/api/v1/{path}", params=query).json()

        def found(**query):
            return [each["id"] - 1 for each in get("predictions", **query)["items"]]

        assert found(page=3) == list(range(9, -1, -1)) and get("predictions", page=9)["total"] == 60
        assert found(search="%") == found(device="100%") == [3, 2, 1, 0]
        assert found(search="WORN u\u0308BUNG_1") == [19, 16, 13, 10, 1]
        assert found(verdict="UNKNOWN_ANOMALY", since=today.date(), severity="") == [59, 56, 53, 50]
        assert get("predictions", verdict="NORMAL", page_size=7)["pages"] == 3
        assert len(client.get("/api/v1/predictions.csv?label=worn").text.splitlines()) == 21
        totals = get("analytics/summary")
        assert (totals["total"], totals["faulty"], totals["severities"]["HIGH"]) == (60, 40, 20)
        assert get("analytics/fault-distribution", device="100%") == [
            {"label": "worn", "count": 1},
            {"label": None, "count": 1},
        ]
        assert [each["total"] for each in get("analytics/anomaly-trend", days=8)] == [0, 0, 10, 10, 10, 10, 10, 10]
        assert [client.delete("/api/v1/predictions/60").status_code for _ in range(2)] == [204, 404]
        assert get("analytics/summary")["total"] == 59
        assert "page: " in get("predictions", page=0)["detail"]
        assert client.get("/api/v1/health/model").status_code == 503


def test_the_registry_is_the_run_folders(diagnosis, detector, tmp_path):
    shutil.copytree(diagnosis.folder, tmp_path / "runs" / "a" / "first")
    (tmp_path / "runs" / "unfinished").mkdir()
    with serving([tmp_path / "runs"], tmp_path / "db") as client:
        for name, run in (("later", detector), ("copy", diagnosis)):
            shutil.copytree(run.folder, tmp_path / "runs" / name)
            models = client.get("/api/v1/models").json()
        name = diagnosis.results["run_hash"]
        assert [each["id"] for each in models] == [name, detector.results["run_hash"], f"{name}-2"]
        assert client.get("/api/v1/models/active").json() == models[0] and models[0]["active"]
        assert models[0]["targets"] == diagnosis.results["targets"]
        archive = zipfile.ZipFile(io.BytesIO(client.get(f"/api/v1/models/{name}/firmware/nucleo-f401re").content))
        assert (
            archive.read("nucleo-f401re/src/model.c")
            == (diagnosis.folder / "firmware/nucleo-f401re/src/model.c").read_bytes()
        )
        assert client.get(f"/api/v1/models/{name}/firmware/%2E%2E").status_code == 404
        assert "/api/v1/analytics/anomaly-trend" in client.get("/openapi.json").json()["paths"]


def test_a_microphones_windows_are_those_of_the_same_recording(client, tmp_path):
    path = sound(tmp_path / "a.wav", 1, 2200, 3, during=(1, 3))
    expected, samples = analyze(client, path).json()["windows"], soundfile.read(path, dtype="float32")[0]
    address = f"ws://{client.base_url.netloc.decode()}/api/v1/live"
    with connect(f"{address}?rate={SOUND_RATE}", proxy=None) as socket:
        assert json.loads(socket.recv()) == {"ready": True}
        for piece in np.array_split(samples, 37):
            socket.send(piece.tobytes())
        readings = [json.loads(socket.recv(30)) for _ in expected["score"]]
        socket.send(b"odd")
        assert "32-bit floats" in socket.recv()
    assert [(each["verdict"], each["score"]) for each in readings] == list(
        zip(expected["verdict"], expected["score"], strict=True)
    )
    assert readings[-1]["status"] == "alarm"
    with connect(f"{address}?port={path}", proxy=None) as socket:
        assert "is not a USB serial port" in socket.recv()
