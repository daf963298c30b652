"""Runs what the README and the manual show."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

import modelzoo
from modelzoo.cli import app
from modelzoo.config.loading import validated
from modelzoo.config.schema import SECTIONS, Dataset
from modelzoo.search.plan import Sweep
from modelzoo.search.space import check_space
from targets.host import Host
from targets.toolchain import build_shared_library
from tests.machines import WARNINGS, needs
from tests.recordings import sound
from tests.server.running import serving

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def commands(page, program="modelzoo"):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for words in lines if words[0] == program]


def invoke(words, **places):
    result = CliRunner().invoke(app, [str(places.get(word, word)) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def model_folder(diagnosis, tmp_path, monkeypatch):
    shutil.copy(diagnosis.folder / "training" / "base" / "model.tflite", tmp_path / "kws.tflite")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_command_that_is_shown_has_those_options():
    group = get_command(app)
    shown = [words for page in PAGES for words in commands(page)]
    for name, *arguments in shown:
        group.commands[name].make_context(name, arguments)
    assert {"flash", "monitor", "record", "serve"} <= {words[0] for words in shown}


@pytest.mark.slow
def test_the_readmes_way_from_recordings_to_firmware(whines, model_folder, capsys):
    """A board and a server have tests of their own."""
    shutil.copytree(whines.parent / "data", "recordings")
    sound(Path("new_recordings", "a.wav"), 1, 2200)
    said, places = {}, {}
    for words in commands("README.md"):
        if words[0] not in ("flash", "serve"):
            said[words[0]] = invoke(words + ["--set", "sweep.trials=2"] * (words[0] == "sweep"), **places)
        if words[0] == "run":
            places["RUN"] = Path(re.search("Report: (.*)", said["run"])[1]).parent
            assert "pico" in modelzoo.load_run(places["RUN"]).results["targets"]
    assert "ANOMALY (whine)" in said["predict"] and "Chosen by validation" in said["sweep"]
    exec(*blocks("README.md", "python"), {})
    assert float(capsys.readouterr().out.split()[0]) > 0.9


def built(folder, source):
    (folder / "mine.c").write_text(source)
    return Host(build_shared_library([folder / "mine.c", folder / "model.c"], folder, WARNINGS))


def test_the_compilers_commands_and_c(model_folder):
    assert "gives the expected results" in [invoke(words) for words in commands("docs/compiler.md")][-1]
    modelzoo.compile_model("kws.tflite", "host", "host")
    (snippet,) = blocks("docs/compiler.md", "c")
    body = snippet.replace("model_run(", "int run(void) { model_run(") + "return output[0] != output[1]; }\n"
    assert built(model_folder / "host", body).call("run")


def test_the_firmwares_c_raises_an_alarm(diagnosis, tmp_path):
    folder = shutil.copytree(diagnosis.folder / "compilation" / "artifacts", tmp_path / "c")
    (snippet,) = blocks("docs/firmware.md", "c")
    counted = "static int alarms;\n" + re.sub(r"/\* report.*\*/", "++alarms;", snippet)
    host = built(
        folder, counted + "void start(void) { model_watch_init(&watch); }\nint count(void) { return alarms; }\n"
    )
    path = sound(tmp_path / "a.wav", 1, 700)
    samples = np.frombuffer(path.read_bytes()[44:], "<i2").astype("<i4")
    host.call("start"), host.call("on_samples", host.place(samples.tobytes()), len(samples))
    assert host.call("count") == modelzoo.predict(diagnosis.folder, path)[0].alarms > 0


def test_the_custom_model_is_trained(whines, tmp_path):
    (tmp_path / "net.py").write_text(*blocks("docs/models.md", "python"))
    settings = {"training.model_name": "Custom", "training.model_file": tmp_path / "net.py"}
    settings |= {"testing.enable": False, "compilation.enable": False}
    assert (
        modelzoo.run(whines, tmp_path / "run", settings, quiet=True).results["validation"]["deployed"]["accuracy"] > 0.9
    )


@needs("curl")
def test_the_curl_command(diagnosis, tmp_path):
    sound(tmp_path / "flight.wav", 1)
    with serving([diagnosis.folder], tmp_path / "db") as client:
        (words,) = commands("docs/server.md", "curl")
        words = [word.replace("http://127.0.0.1:8000", str(client.base_url)) for word in words]
        subprocess.run(["curl", "--noproxy", "*", *words], cwd=tmp_path, check=True, capture_output=True)
        assert client.get("/api/v1/predictions/1").json()["device"] == "UAV 7"


def test_the_yaml_is_valid():
    documents = [yaml.safe_load(block) for page in PAGES for block in blocks(page, "yaml")]
    for document in documents:
        validated(Dataset, {"input_data_path": "data"} | document.get("dataset", {}), ROOT)
        check_space(validated(Sweep, document.get("sweep", {}), ROOT).space or {})
    assert len(documents) >= 3


def test_every_key_is_documented_and_every_link_leads_somewhere():
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    keys = {key for section in (*SECTIONS.values(), Sweep) for key in section.model_fields} - {"target_module"}
    assert [key for key in keys if not re.search(rf"[`.]{key}\b", manual)] == []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            text = (page.parent / (path or page.name)).read_text(encoding="utf-8", errors="replace")
            headings = [
                re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in re.findall("^#+ (.*)", text, re.M)
            ]
            assert not anchor or anchor in headings, (page.name, path, anchor)
