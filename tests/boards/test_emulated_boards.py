"""The shipped programs on an emulated core, and the commands that talk to them."""

import itertools
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import modelzoo
from targets import link
from targets.board import boards
from targets.protocol import Frame, Kind, decode, encode
from tests.machines import needs_arm_gcc

emulated = pytest.importorskip("tests.boards.emulated", reason="needs pseudo-terminals")
pytestmark = [needs_arm_gcc, pytest.mark.slow]
ARM_BOARDS = [name for name, board in boards().items() if board.project == "arduino" and board.core.is_arm]


def start(run, name, folder, program="", **options):
    elf = emulated.link_firmware(run.folder / "firmware" / name, boards()[name], folder / "built", program)
    return emulated.EmulatedBoard(elf, boards()[name].core, **options)


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "modelzoo", *arguments], capture_output=True, text=True)


def corrupt_bias(run, name):
    path = run.folder / "firmware" / name / "src" / "model.c"
    path.write_text(re.sub(r"(scorer_2_conv_bias\[\d+\] = \{)[^}]*", r"\g<1>99999", path.read_text()))


def recording(small_dataset, name):
    return np.loadtxt(small_dataset / "classes" / name, delimiter=",", skiprows=1)[:, 1:].astype(np.int32)


@pytest.mark.parametrize("name", ARM_BOARDS)
def test_the_self_test_fits_and_passes(every_board, name, tmp_path):
    board = start(every_board, name, tmp_path)
    board.step()
    kept = every_board.results["targets"][name]["vectors_on_board"]
    assert board.outgoing.count(b": match") == len(kept) == (4 if name == "stm32f103c" else 8)
    assert board.outgoing.endswith(b"golden vectors: PASS\r\n")
    weights = board.emulator.symbols["model_scorer_2_conv_weights"]
    assert (weights >= emulated.RAM) == name.startswith("pico")


def test_verify_records_what_the_board_counts(own_run, tmp_path):
    with emulated.plugged_in(board := start(own_run, "nucleo-f401re", tmp_path), tmp_path / "port") as port:
        done = command("verify", own_run.folder, "--port", port)
    assert (done.returncode, board.cycles) == (0, 0) and "for 8 inputs, on the board" in done.stdout
    before, after = (run.results["targets"]["nucleo-f401re"] for run in (own_run, modelzoo.load_run(own_run.folder)))
    assert (after["verified_on"], after["cycles"]) == ("board", before["cycles"])  # its counter stood still
    assert after["board"]["network_microseconds"] > 0
    assert "nucleo-f401re on the board" in own_run.report.read_text()


@pytest.mark.parametrize("name", ["portenta-h7", "pico2"])
def test_counted_cycles_replace_the_modelled_ones(own_run, name, tmp_path):
    with emulated.plugged_in(start(own_run, name, tmp_path, counting=True), tmp_path / "port") as port:
        assert modelzoo.verify_board(own_run.folder, port, quiet=True)[name]["match"]
    target = modelzoo.load_run(own_run.folder).results["targets"][name]
    assert target["modelled_cycles"] == own_run.results["targets"][name]["cycles"] != target["cycles"]
    for part in ("features", "network", "per_second"):  # this counter leaves out the refills after branches
        assert target["cycles"][part] == pytest.approx(target["modelled_cycles"][part], rel=0.1)
    assert modelzoo.bench(own_run.folder, [name])[name]["latency_seconds"] == target["latency_seconds"]


def test_the_test_split_survives_noise_corruption_and_unplugging(own_run, tmp_path):
    rng, steps = np.random.default_rng(0), itertools.count()

    def garble(chunk):
        if rng.random() > 0.03:
            return chunk
        at = rng.integers(len(chunk))
        return (
            chunk[:at] + rng.choice([b"", bytes([chunk[at] ^ 1 << rng.integers(8)]), rng.bytes(40)]) + chunk[at + 1 :]
        )

    board = start(own_run, "stm32f103c", tmp_path)
    board.outgoing += rng.bytes(300) + b"ets Jan  8 2013,rst cause:2\r\n"
    with emulated.plugged_in(
        board, tmp_path / "port", garble, lambda board: bool(board.incoming) and next(steps) in (400, 1500)
    ) as port:
        result = modelzoo.verify_board(own_run.folder, port, test_split=True, quiet=True)["stm32f103c"]
    assert result["match"] and next(steps) > 1500 and result["board"]["repeated_requests"] > 20
    assert result["board"]["test_windows_matching"] == own_run.results["data"]["splits"]["test"]["windows"]


def test_wrong_firmware_fails_on_the_board_and_in_the_results(own_run, tmp_path):
    corrupt_bias(own_run, "stm32f103c")
    board = start(own_run, "stm32f103c", tmp_path)
    board.step()
    assert board.outgoing.endswith(b"FAIL\r\n")
    with emulated.plugged_in(board, tmp_path / "port") as port:
        done = command("verify", own_run.folder, "--port", port)
    assert done.returncode == 1 and 'DIFFERS, first at the golden vector "healthy, lowest score"' in done.stdout
    assert not modelzoo.load_run(own_run.folder).results["targets"]["stm32f103c"]["golden_match"]


def test_another_run_target_or_program_is_refused(own_run, small_config, tmp_path):
    settings = {"common.target_device": "pico", "testing.threshold_k": 9}
    other = modelzoo.run(small_config, tmp_path / "other", settings, quiet=True)
    with emulated.plugged_in(start(own_run, "pico", tmp_path), tmp_path / "port") as port:
        with pytest.raises(modelzoo.UserError, match=f"has the firmware of run {own_run.results['run_hash']}"):
            modelzoo.verify_board(other.folder, port)
        with pytest.raises(modelzoo.UserError, match="for 'pico', not for esp32"):
            modelzoo.verify_board(own_run.folder, port, "esp32")
        with pytest.raises(modelzoo.UserError, match="flash --program live"):
            next(modelzoo.monitor(own_run.folder, port))
    assert [modelzoo.load_run(run.folder) for run in (own_run, other)] == [own_run, other]


def test_a_missing_or_silent_port_is_named(every_board, tmp_path, monkeypatch):
    with pytest.raises(modelzoo.UserError, match=r"cannot open .*nothing"):
        modelzoo.verify_board(every_board.folder, str(tmp_path / "nothing"))
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.3)
    with pytest.raises(modelzoo.UserError, match="did not answer"):
        modelzoo.verify_board(every_board.folder, os.ttyname(os.openpty()[1]))


def test_a_repeated_request_is_done_once_and_a_damaged_one_never(every_board, tmp_path):
    board, run_hash = start(every_board, "pico", tmp_path), int(every_board.results["run_hash"], 16)

    def replies(line):
        board.outgoing.clear(), board.incoming.extend(line)
        while board.incoming:
            board.step()
        return [(frame.kind, list(frame.values)) for frame in decode(bytes(board.outgoing))[0]]

    assert replies(encode(Frame(run_hash, 1, Kind.SAMPLES, [0, *[2**31 - 1, -(2**31), 5] * 2]))) == [
        (Kind.SAMPLES, [2])
    ]
    request = encode(Frame(run_hash, 2, Kind.SAMPLES, [2, 1, 2, 3]))
    for bit in range(8, 8 * len(request) - 8):
        flipped = (int.from_bytes(request, "little") ^ 1 << bit).to_bytes(len(request), "little")
        assert {kind for kind, _ in replies(flipped)} <= {Kind.DAMAGED} or decode(flipped)[0] == decode(request)[0]
    assert replies(request) == replies(request) == [(Kind.SAMPLES, [3])]
    assert replies(encode(Frame(run_hash, 3, Kind.SAMPLES, [3] * 500))) == [(Kind.DAMAGED, [])]
    assert replies(encode(Frame(run_hash, 4, Kind.GOLDEN, [8]))) == [(Kind.GOLDEN, [])]


@pytest.mark.parametrize("name", ["stm32f103c", "pico"])
def test_the_live_programs_fit_and_say_where_there_is_no_sensor(every_board, name, tmp_path):
    start(every_board, name, tmp_path, "-live").step()
    board = start(every_board, name, tmp_path, "-adxl355")
    while not board.outgoing:
        board.step()
    assert board.outgoing == b"sensor stuck\r\n"


def test_a_sensor_that_gives_nothing_is_a_fault_and_no_training_data(every_board, tmp_path):
    with emulated.plugged_in(start(every_board, "pico", tmp_path, "-adxl355"), tmp_path / "port") as port:
        (reading,) = itertools.islice(modelzoo.monitor(every_board.folder, port), 1)
        with pytest.raises(modelzoo.UserError, match="sent no samples"):
            modelzoo.capture(every_board.folder, port, tmp_path / "log", seconds=0.5)
    assert (reading.status, reading.label) == ("sensor stuck", "no samples")
    assert not (tmp_path / "log").exists()


def awaiting_the_host(sensor, kind):
    """Starts the sensor once the board has been asked for this stream."""
    sensor.paused = True

    def watch(chunk):
        sensor.paused &= not any(frame and frame.kind == kind for frame in decode(chunk)[0])
        return chunk

    return watch


def test_monitor_shows_an_adxl355s_scores_and_its_alarm(every_board, small_dataset, tmp_path):
    names = "Normal/normal_001.csv", "Anomaly/imbalance_001.csv"
    sensor = emulated.Adxl355(np.concatenate([recording(small_dataset, name) for name in names]))
    board = start(every_board, "nucleo-f401re", tmp_path, "-adxl355", sensor=sensor)
    with emulated.plugged_in(board, tmp_path / "port", awaiting_the_host(sensor, Kind.MONITOR)) as port:
        readings = list(itertools.islice(modelzoo.monitor(every_board.folder, port), 29))
        assert command("monitor", every_board.folder, "--port", port, "--seconds", "0.1").returncode == 0
    assert [sensor.registers[address] for address in (0x28, 0x2C, 0x2D)] == [0, 0x81, 0]
    assert [readings[0].status, readings[-1].status, readings[-1].label] == ["ok", "alarm", "Anomaly"]
    for name, windows in zip(names, (readings[:13], readings[-13:]), strict=True):
        (expected,) = modelzoo.predict(every_board.folder, small_dataset / "classes" / name)
        assert np.median([each.score for each in windows]) == pytest.approx(expected.score)


def test_monitor_commissions_the_board(every_board, small_dataset, tmp_path):
    sensor = emulated.Adxl355(np.tile(4 * recording(small_dataset, "Normal/normal_001.csv"), (2, 1)))
    board = start(every_board, "nucleo-f401re", tmp_path, "-adxl355", sensor=sensor)
    with emulated.plugged_in(board, tmp_path / "port", awaiting_the_host(sensor, Kind.MONITOR)) as port:
        readings = list(itertools.islice(modelzoo.monitor(every_board.folder, port, commission=True), 24))
    assert [each.status for each in readings] == ["commissioning"] * 10 + ["ok"] * 14
    assert (readings[0].label, readings[-1].label) == ("Anomaly", "Normal")


def test_capture_logs_each_unbroken_stretch(every_board, small_dataset, tmp_path):
    rows = recording(small_dataset, "Normal/normal_001.csv")[:2500] - 70000
    (folder := tmp_path / "Normal").mkdir()
    (folder / "00001.csv").write_text("mine")
    board = start(every_board, "pico", tmp_path, "-adxl355", sensor=(sensor := emulated.Adxl355(rows, lose_at=1200)))
    with emulated.plugged_in(board, tmp_path / "port", awaiting_the_host(sensor, Kind.CAPTURE)) as port:
        first, second = modelzoo.capture(every_board.folder, port, folder, seconds=4)
    assert (first.name, (folder / "00001.csv").read_text()) == ("00002.csv", "mine")
    for path, expected in ((first, rows[:1200]), (second, rows[1210:])):
        np.testing.assert_array_equal(np.loadtxt(path, delimiter=",", skiprows=1), expected)
    assert modelzoo.predict(every_board.folder, first)[0].windows == 1


def test_record_cuts_a_boards_samples_into_clips(every_board, small_dataset, tmp_path):
    rows = recording(small_dataset, "Normal/normal_001.csv") - 70000
    board = start(every_board, "pico", tmp_path, "-adxl355", sensor=(sensor := emulated.Adxl355(rows, lose_at=1500)))
    with emulated.plugged_in(board, tmp_path / "port", awaiting_the_host(sensor, Kind.CAPTURE)) as port:
        clips = modelzoo.record("Normal", 0.6, 0.3, tmp_path / "field", run=every_board.folder, port=port)
    for path, expected in zip(clips, (rows[:1200], rows[1510:2710]), strict=True):
        np.testing.assert_array_equal(soundfile.read(path)[0] * 32768, expected)
    assert [each.windows for each in modelzoo.predict(every_board.folder, tmp_path / "field")] == [1, 1]


def test_monitor_tells_of_lost_samples(every_board, small_dataset, tmp_path, capsys):
    sensor = emulated.Adxl355(recording(small_dataset, "Normal/normal_001.csv"), lose_at=1500)
    board = start(every_board, "pico", tmp_path, "-adxl355", sensor=sensor)
    with emulated.plugged_in(board, tmp_path / "port", awaiting_the_host(sensor, Kind.MONITOR)) as port:
        rows = [each.row for each in itertools.islice(modelzoo.monitor(every_board.folder, port), 4)]
    assert np.diff(rows)[1] > 1024 and "lost samples 1 times" in capsys.readouterr().err
