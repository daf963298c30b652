"""Recording through a virtual microphone, and scoring runs on field clips."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from sklearn.metrics import roc_auc_score

import modelzoo
from modelzoo.field.recording import record_clips
from modelzoo.reporter import Reporter
from tests.recordings import hum, save, tone_config, wait_for


def command(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "modelzoo", *arguments], stdout=subprocess.PIPE, text=True, **options
    )


@pytest.fixture
def microphone(tmp_path_factory):
    """A private PulseAudio server whose only input is a tone of 1 kHz. Yields the environment that reaches it."""
    if not shutil.which("pulseaudio"):
        pytest.skip("needs pulseaudio, libasound2-plugins and libportaudio2")
    home = tmp_path_factory.mktemp("pa")
    (home / ".asoundrc").write_text("pcm.!default { type pulse }\nctl.!default { type pulse }\n")
    environment = os.environ | {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PULSE_SERVER": f"unix:{home}/s"}
    modules = [f"module-native-protocol-unix socket={home}/s", "module-sine-source frequency=1000"]
    options = ["-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={each}" for each in modules)]
    with subprocess.Popen(["pulseaudio", *options], env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for((home / "s").exists)
            yield environment
        finally:
            server.terminate()


def test_a_microphones_clips_are_numbered_on_and_survive_a_kill(microphone, tmp_path):
    assert "pulse" in command("devices", env=microphone).communicate()[0]
    options = ["--clip-len", "0.25", "--device", "pulse", "--out", tmp_path]
    assert (
        "Recorded 2 clips"
        in command("record", "--label", "drone", "--seconds", "0.5", *options, env=microphone).communicate()[0]
    )
    with command("record", "--class", "drone:1", "--seconds", "60", *options, env=microphone) as take:
        wait_for(lambda: (tmp_path / "labels.csv").read_text().count("\n") >= 5)
        take.send_signal(signal.SIGKILL)
    header, *rows = (line.split(",") for line in (tmp_path / "labels.csv").read_text().splitlines())
    assert header == ["path", "label", "group"] and rows[0][2] == rows[1][2] != rows[2][2]
    assert [row[:2] for row in rows[:4]] == [[f"drone/0000{n}.wav", "drone" if n < 2 else "1"] for n in range(4)]
    for path, *_ in rows[1:]:
        samples, rate = soundfile.read(tmp_path / path)
        assert (samples.shape, rate, np.abs(np.fft.rfft(samples)).argmax()) == ((4000,), 16000, 250)
    wrong = command(
        "record", "--label", "a", "--device", "none such", "--out", tmp_path, env=microphone, stderr=subprocess.PIPE
    )
    assert "`modelzoo devices` lists the inputs" in wrong.communicate()[1]


def test_an_interrupt_or_a_gap_spoils_no_clip_and_a_users_list_keeps_its_form(tmp_path):
    def blocks():
        yield from (np.arange(15)[:, None] / 64, None, np.arange(20, 45)[:, None] / 64)
        raise KeyboardInterrupt

    (tmp_path / "labels.csv").write_text("Label;Path\nfan;fan/00007.wav")
    clips = record_clips(blocks(), 10, "fan", 60, 1, tmp_path, Reporter(True))
    assert [(64 * soundfile.read(each)[0]).tolist() for each in clips] == [
        list(range(at, at + 10)) for at in (0, 20, 30)
    ]
    assert (tmp_path / "labels.csv").read_text().split() == [
        "Label;Path",
        *(f"fan;fan/{n:05}.wav" for n in range(7, 11)),
    ]


@pytest.mark.parametrize("label", ["../up", "=1+1", "a,b", "", "a:b"])
def test_a_label_must_be_a_plain_name(label, tmp_path):
    with pytest.raises(modelzoo.UserError, match="cannot name a class"):
        modelzoo.record(label, out=tmp_path)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("runs"), np.random.default_rng(0)
    for label, hertz in (("good", 50), ("worn", 120)):
        for number in range(10):
            save(folder / "data" / label / f"{number}.csv", hum(rng, hertz))
    config = tone_config(folder, split_order="name")
    detector = {
        "common.task_type": "generic_timeseries_anomalydetection",
        "training.model_name": "Mahalanobis",
        "dataset.labels": {"good": "Normal", "worn": "Anomaly"},
    }
    return [modelzoo.run(config, folder / name, keys, quiet=True).folder for name, keys in (("a", {}), ("b", detector))]


@pytest.fixture
def field(tmp_path):
    """Two of the ten worn clips sound healthy."""
    rng = np.random.default_rng(1)
    for number in range(10):
        save(tmp_path / "field" / "Good" / f"{number}.csv", hum(rng, 50, 1000))
        save(tmp_path / "field" / "worn" / f"{number}.csv", hum(rng, 50 if number < 2 else 120, 1000))
    return tmp_path / "field"


def test_fieldeval_scores_each_run(runs, field):
    classifier, detector = json.loads(command("fieldeval", *runs, "--field", field, "--json").communicate()[0])["runs"]
    assert classifier["f1"] == detector["f1"] == pytest.approx(16 / 18) and classifier["positive"] == ["worn"]
    scores = [each.score for each in modelzoo.predict(runs[1], field)]
    assert detector["roc_auc"] == pytest.approx(roc_auc_score([0] * 10 + [1] * 10, scores))
    assert detector["f1"] <= detector["optimistic_f1"] and 0.8 < detector["pr_auc"] <= 1
    assert detector["notes"] == ["aim for 300 clips of each class: Normal has 10, Anomaly has 10."]
    assert "Best F1 (optimistic)" in command("fieldeval", runs[0], "--field", field).communicate()[0]


def test_fieldeval_refuses_an_excerpt_of_the_training_data_or_a_single_class(runs, field):
    trained_on = np.loadtxt(runs[0].parent / "data" / "good" / "0.csv", delimiter=",", skiprows=1)[:, 1]
    np.save(field / "Good" / "cut.npy", trained_on[777 : 777 + 256])
    with pytest.raises(modelzoo.UserError, match=r"1 field clips are in the training .*: Good/cut\.npy"):
        modelzoo.field_eval(runs[0], field, quiet=True)
    shutil.rmtree(field / "Good")
    with pytest.raises(modelzoo.UserError, match="at least two classes"):
        modelzoo.field_eval(runs[0], field, quiet=True)


def test_fieldeval_knows_an_excerpt_of_a_sound_that_was_resampled(tmp_path):
    rng = np.random.default_rng(0)
    for label, n in ((label, n) for label in ("good", "worn") for n in range(5)):
        sound = rng.normal(0, 0.1, 30_000)
        for folder, rows in (("data", slice(None)), ("field", slice(1234, 9999))):
            (tmp_path / folder / label).mkdir(parents=True, exist_ok=True)
            soundfile.write(tmp_path / folder / label / f"{n}.wav", sound[rows], 11025)
    run = modelzoo.run(tone_config(tmp_path), tmp_path / "run", quiet=True)
    with pytest.raises(modelzoo.UserError, match="8 field clips are in the training"):
        modelzoo.field_eval(run.folder, tmp_path / "field", quiet=True)
