import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def modelzoo(*arguments, folder=ROOT):
    return subprocess.run([sys.executable, "-m", "modelzoo", *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("kind", "entry"),
    [
        ("models", "AD_17k       16,803"),
        ("presets", "Custom_Default"),
        ("targets", "pico2-w"),
        ("examples", "ceiling_fan"),
    ],
)
def test_list(kind, entry):
    assert entry in modelzoo("list", kind).stdout


def test_a_mistake_ends_with_a_short_message(tmp_path):
    assert modelzoo("init", ".", folder=tmp_path).returncode == 0
    (tmp_path / "config.yaml").write_text("mine: {}")
    for arguments, message in (
        (["init", "."], "already exists"),
        (["init", "new", "--example", "fanblade"], "Did you mean fan_blade"),
        (["run", "missing.yaml"], "cannot read the config missing.yaml"),
        (["run", "config.yaml"], "mine: there is no such section"),
    ):
        done = modelzoo(*arguments, folder=tmp_path)
        assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert (tmp_path / "config.yaml").read_text() == "mine: {}"


def test_the_wheel_runs_outside_the_checkout(small_config, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    program = (
        "import modelzoo, sys; modelzoo.init('new', 'ceiling_fan');"
        "done = modelzoo.run(sys.argv[1], 'out', {'common.target_device': ['pico', 'f28p55']});"
        "print(modelzoo.__file__, done.results['targets']['pico']['golden_match'])"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(
        [sys.executable, "-c", program, small_config], cwd=tmp_path, env=environment, text=True
    )
    assert printed.strip() == f"{tmp_path / 'site' / 'modelzoo' / '__init__.py'} True"
    assert (tmp_path / "new" / "autoencoder.yaml").exists()


STAND_IN_PYTHON = """#!/bin/sh
case "$*" in
*"-m venv"*) mkdir -p "$4/bin"; cp "$0" "$4/bin/python"
    printf '#!/bin/sh\\necho "$@"' >"$4/bin/modelzoo"; chmod +x "$4"/bin/* ;;
*"pip install"*) echo "$*" >>"$LOG"; case "$*" in *"$OFFERED"* | *--editable*) ;; *) exit 1 ;; esac ;;
esac
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a CUDA build to avoid")
@pytest.mark.parametrize(("offered", "attempts"), [("--no-index", 1), ("+cpu", 2), ("--timeout 10", 3), ("nothing", 3)])
def test_the_script_prefers_a_cpu_build_of_torch_and_sets_up_once(offered, attempts, tmp_path):
    checkout = tmp_path / "my checkout"
    (checkout / ".venv" / "bin").mkdir(parents=True)
    (older := checkout / ".venv" / "bin" / "python").write_text('#!/bin/sh\n[ "$1" != -c ]')  # must be replaced
    older.chmod(0o755)
    for name in ("run_modelzoo.sh", ".python-version", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, checkout)
    (tmp_path / "python").write_text(STAND_IN_PYTHON)
    (tmp_path / "python").chmod(0o755)
    environment = os.environ | {"PYTHON": str(tmp_path / "python"), "LOG": str(tmp_path / "log"), "OFFERED": offered}
    for arguments, passed_on in (
        (["a b.yaml", "--output", "x"], "run a b.yaml --output x"),
        (["list", "models"], "list models"),
    ):
        assert (
            subprocess.check_output([checkout / "run_modelzoo.sh", *arguments], env=environment, text=True).strip()
            == passed_on
        )
    *torch, packages = (tmp_path / "log").read_text().splitlines()
    assert (len(torch), "constraints.txt" in packages) == (attempts, True)
