"""Users' own boards, TI's device names, and what does not fit."""

import shutil
import subprocess
import sys

import pytest
import yaml
from platformio.project.config import ProjectConfig

import modelzoo
from modelzoo.report.costs import bench_summary
from targets.board import find_board
from targets.cores import TargetError

MINE = {
    "title": 'My */ "board"',
    "core": "Cortex-M4",
    "project": "arduino",
    "clock_hz": 100_000_000,
    "flash_bytes": 524288,
    "ram_bytes": 131072,
    "milliwatts": 50,
    "platformio": {"platform": "ststm32@19.6.0", "board": "nucleo_f411re", "build_flags": "-DMINE"},
}


def with_board(small_config, folder, **changes):
    (folder / "My-Board.yaml").write_text(yaml.safe_dump(MINE | changes))
    sections = yaml.safe_load(small_config.read_text())
    sections["common"]["target_device"] = "My-Board.yaml"
    (folder / "config.yaml").write_text(yaml.safe_dump(sections))
    return folder / "config.yaml"


@pytest.mark.parametrize(
    ("target", "devices"),
    [
        ("f28p55", "F28P55 F28P55x TMS320F28P550SJ9"),
        ("c28x", "F280013 F28003 F2837xS F28E12 F28P65 F28P551x"),
        ("portable", "F29H85 F29P58 AM263P AM261"),
        ("cortex-m0plus", "MSPM0G3507 mspm0g5187"),
        ("cortex-m4", "CC1312 CC1352"),
        ("cortex-m33", "MSPM33C32 AM13E2 CC1314 CC1354 CC2745 CC2755 CC35X1"),
    ],
)
def test_the_devices_of_ti_get_their_cores(target, devices):
    assert {find_board(name).name for name in devices.split()} == {target}


@pytest.mark.slow
def test_a_users_board_stays_with_its_run(small_config, tmp_path):
    run = modelzoo.run(with_board(small_config, tmp_path), tmp_path / "run", quiet=True)
    (tmp_path / "My-Board.yaml").unlink()
    moved = shutil.move(run.folder, tmp_path / "moved")
    config = ProjectConfig(str(moved / "firmware" / "my-board" / "platformio.ini"))
    assert config.get("env:my-board-live", "build_flags") == ["-DMINE -DMODEL_LIVE"]
    assert modelzoo.verify(moved)["my-board"]["match"]

    compared = modelzoo.bench(moved)
    assert len(compared) == 12 and all(each["fits"] for each in compared.values())
    mine, cycles = compared["my-board"], run.results["targets"]["my-board"]["cycles"]
    seconds = (cycles["features"] + cycles["watch"] + cycles["network"]) / 1e8
    assert mine["latency_seconds"] == pytest.approx(seconds)
    assert mine["real_time_share"] == pytest.approx(seconds * 4000 / 256)
    assert mine["microjoules"] == pytest.approx(0.05 * seconds * 1e6)
    assert compared["esp32"]["latency_seconds"] is compared["esp32"]["microjoules"] is None
    assert "my-board: the board's file" in bench_summary(compared, layered=False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"core": "z80"}, "core: .*must be one of cortex-m0plus"),
        ({"ram_bytes": "128 KB"}, "ram_bytes: .*valid integer"),
        ({"clock": 1}, "clock: Unexpected"),
        ({"platformio": {"board": "x"}}, "needs a platform and a board"),
        ({"platformio": {"platform": "x", "board": "x\nextra_scripts = y.py"}}, "platformio.board"),
        ({"platformio": {"platform": "x", "board": "x\n"}}, "platformio.board"),
        ({"platformio": {"platform": "x", "board": "x", "[env:y]": 1}}, r"platformio.\[env"),
    ],
)
def test_a_mistake_in_a_boards_file_is_named(changes, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(MINE | changes))
    with pytest.raises(TargetError, match=message):
        find_board(str(tmp_path / "mine.yaml"))


def test_a_key_that_a_board_gives_twice_is_refused(tmp_path):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(MINE) + "ram_bytes: 4096\n")
    with pytest.raises(TargetError, match="ram_bytes is given twice"):
        find_board(str(tmp_path / "mine.yaml"))


def test_a_boards_yes_and_no_are_truth_values_only_where_one_belongs(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "title: Mine\ncore: cortex-m4\nweights_in_ram: yes\nplatformio: {lib_archive: no, lib_ldf_mode: off, x: true}\n"
    )
    board = find_board(str(tmp_path / "mine.yaml"))
    assert board.weights_in_ram is True
    assert board.platformio == {"lib_archive": "no", "lib_ldf_mode": "off", "x": "true"}


@pytest.mark.slow
def test_what_does_not_fit_fails_with_its_numbers(small_config, tmp_path):
    with pytest.raises(modelzoo.UserError, match=r"weights alone take 16,803 bytes.* has 16,384\. Choose a smaller"):
        modelzoo.run(with_board(small_config, tmp_path, flash_bytes=16384), tmp_path / "early")
    assert not (tmp_path / "early").exists()

    arguments = ("run", with_board(small_config, tmp_path, ram_bytes=4096), "--output", tmp_path / "run")
    done = subprocess.run([sys.executable, "-m", "modelzoo", *arguments], capture_output=True, text=True)
    target = modelzoo.load_run(tmp_path / "run").results["targets"]["my-board"]
    assert (done.returncode, target["fits"]) == (1, False)
    assert f"bytes of RAM ({target['ram_bytes']:,} for itself" in done.stderr and "has 4,096. Lower" in done.stderr
    assert "has 4,096" in (tmp_path / "run/firmware/my-board/src/does_not_fit.c").read_text()
    with pytest.raises(modelzoo.UserError, match="does not fit"):
        modelzoo.build(tmp_path / "run")
