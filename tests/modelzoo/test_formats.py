"""Every way of saving and labelling the same recordings gives the same samples."""

import gzip
import json
import shutil

import numpy as np
import pytest
import soundfile
from scipy.io import loadmat, savemat

from feature_extraction.frames import extract
from feature_extraction.spec import FeatureSpec
from modelzoo import UserError
from modelzoo.config.schema import Dataset
from modelzoo.data.samples import load_dataset
from modelzoo.reporter import Reporter
from tests.machines import SHARED, needs_shared
from tests.recordings import read_files as read

ODD = SHARED / "data" / "odd_formats"


def dataset(path, variables=1, reporter=None, **keys):
    settings = Dataset(input_data_path=str(path), **keys)
    return load_dataset(settings, FeatureSpec(variables=variables), True, reporter or Reporter(True)).of


def save_randomly(path, values, rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    separator, case, unit = pick(",", ";", "\t", "|"), pick(str.lower, str.upper), pick("", " (g)", " [g]", "(g)")
    mark = pick(".", ",") if separator != "," else "."
    columns = {
        case(name) + unit: [f"{x:.4f}".replace(".", mark) for x in each]
        for name, each in zip("xyz", values.T, strict=True)
    }
    extras = {
        "Time (ms)": [str(10 * row) for row in range(len(values))],
        "Timestamp": [f"{pick('2024-05-01', '1/5/24')} 12:00:{row / 100:05.2f}" for row in range(len(values))],
        "state": ["on"] * len(values),
        "count": list(map(str, range(len(values)))),
    }
    columns |= {name: cells for name, cells in extras.items() if pick(True, False)}
    order = rng.permutation(list(columns))
    lines = [separator.join(order), *map(separator.join, zip(*map(columns.get, order), strict=True))]
    lines.insert(rng.integers(2, len(lines)), pick("", separator * (len(order) - 1), "# a note"))
    text = pick("\n", "\r\n").join([*pick([], ["Bench A"], ["# rate: 100", ""]), *lines, ""])
    content, packed = text.encode(pick("utf-8", "utf-8-sig", "utf-16")), pick("", ".gz")
    path = path.with_suffix(pick(".csv", ".TSV", ".txt") + packed)
    path.write_bytes(gzip.compress(content) if packed else content)
    return path


@pytest.mark.parametrize("seed", range(40))
def test_each_saved_form_gives_identical_features(seed, tmp_path):
    rng = np.random.default_rng(seed)
    values = np.round(rng.normal(0, 3, (200, 3)), 4)
    np.savetxt(tmp_path / "clean.csv", values, "%.4f", ",", header="x,y,z", comments="")
    savemat(tmp_path / "vectors.mat", {"Z": values[:, 2], "x": values[:, :1], "y": values[:, 1], "rpm": 1800})
    np.save(tmp_path / "plain.npy", values)
    payload = {"interval_ms": 10, "sensors": [{"name": name} for name in "zyx"], "values": values[:, ::-1].tolist()}
    (tmp_path / "sample.json").write_text(json.dumps({"payload": payload}))
    files = [tmp_path / name for name in ("clean.csv", "vectors.mat", "plain.npy", "sample.json")]
    keys = {"variables": 3, "sampling_rate": 100, "frame_size": 64, "feat_ext_transform": ["FFT_FE", "ABS", "LOG_DB"]}
    for samples in read(*files, save_randomly(tmp_path / "saved", values, rng), **keys):
        np.testing.assert_array_equal(extract(FeatureSpec(**keys), samples), extract(FeatureSpec(**keys), values))


def test_columns_in_other_units_are_not_matched(tmp_path):
    for name, unit in (("a", "g"), ("b", "m/s2")):
        (tmp_path / f"{name}.csv").write_text(f"x ({unit})\n1\n3\n2\n")
    with pytest.raises(UserError, match=r"b\.csv has no column 'x \(g\)'"):
        read(tmp_path / "a.csv", tmp_path / "b.csv")


def tone(path, rate, header="Time (s),x", unit=1, times=None):
    times = np.arange(2 * rate) / rate if times is None else times
    np.savetxt(path, np.c_[times * unit, 9 + np.sin(2 * np.pi * 5 * times)], delimiter=",", header=header, comments="")
    return path


def test_rates_that_differ_are_resampled_or_refused(tmp_path):
    slow, fast = tone(tmp_path / "a.csv", 100), tone(tmp_path / "b.csv", 250, "time_ms,x", 1000)
    first, second = read(slow, fast, sampling_rate=100, reporter=(reporter := Reporter(True)))
    np.testing.assert_allclose(second[10:-10], first[10:-10], atol=2e-3)
    assert reporter.warnings == ["these recordings have another rate, and are resampled to 100 Hz: b.csv."]
    with pytest.raises(UserError, match=r"b\.csv is sampled at 250 Hz, but a\.csv at 100 Hz.*sampling_rate"):
        read(slow, fast)
    unstated = [tone(tmp_path / f"{rate}.csv", rate, "Time,x") for rate in (100, 250)]
    with pytest.raises(UserError, match=r"250 rows for each 1 of time.*dataset\.sampling_rates"):
        read(*unstated, sampling_rate=100)
    first, second = read(*unstated, sampling_rate=100, keys={"sampling_rates": {"250.csv": 250}})
    np.testing.assert_allclose(second[10:-10], first[10:-10], atol=2e-3)


def test_a_gap_does_not_hide_another_rate(tmp_path):
    times = np.arange(400) / 200 + 9 * (np.arange(400) > 99)
    assert len(read(tone(tmp_path / "a.csv", 200, times=times), sampling_rate=100)[0]) == 200


def test_rows_that_were_stamped_in_bursts_are_not_resampled(tmp_path):
    times = np.arange(2000) // 100 + np.arange(2000) % 100 * 1e-4
    assert len(read(tone(tmp_path / "a.csv", 100, times=times), sampling_rate=100)[0]) == 2000
    with pytest.raises(UserError, match="uneven time column"):
        read(tmp_path / "a.csv", sampling_rate=50)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mat", b"not one" * 40, "not a whole MATLAB file"),
        ("a.json", b'{"payload": {"interval_ms": 1}}', "not a whole Edge Impulse sample"),
        ("a.csv.gz", gzip.compress(b"1\n2\n" * 99, mtime=0)[:-9], "not a whole gzip file"),
    ],
)
def test_damaged_files_are_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name} is {message}"):
        read(tmp_path / name)


def test_a_gzip_file_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("modelzoo.data.archive.FREE_BYTES", 1 << 20)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1\n" * (1 << 20)))
    with pytest.raises(UserError, match="unpacks to over 1 MB"):
        read(tmp_path / "a.csv.gz")


@pytest.fixture
def clips(tmp_path):
    for number, name in enumerate(("quiet/1.csv", "quiet/2.csv", "loud/1.csv", "loud/2.csv")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{number}\n9\n1\n")
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        "path,label,group\nquiet/1.csv,quiet,a\nquiet/2.csv,Quiet,b\nloud/1.csv,loud,A\n",
        "\ufeffMy clips\r\nGroup;Class;File\r\n"
        "a;0;C:\\field\\QUIET\\1.csv\r\n;;\r\nb;0;./quiet/2.csv\r\na;1;loud/1.csv",
    ],
)
def test_a_list_gives_labels_and_groups(clips, text):
    (clips / "Labels.csv").write_text(text, newline="")
    reporter = Reporter(True)
    found = [(each.name, each.label, each.group) for each in dataset(clips, reporter=reporter)]
    assert found == [("loud/1.csv", "loud", "a"), ("quiet/1.csv", "quiet", "a"), ("quiet/2.csv", "quiet", "b")]
    assert "not used: loud/2.csv" in reporter.warnings[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("../x.csv,a", "there is no file ../x.csv"),
        ("loud/2.csv,", "has no single label"),
        ("loud/1.csv,b", "as a and as b"),
        ("day2/loud/1.csv,a", "both lead to loud/1.csv"),
    ],
)
def test_a_bad_row_of_a_list_is_named(clips, row, message):
    (clips / "labels.csv").write_text(f"path,label\nloud/1.csv,a\n{row}\n")
    with pytest.raises(UserError, match=f"labels.csv, line 3: .*{message}"):
        dataset(clips)


def test_one_table_is_cut_by_its_label_and_group_columns(tmp_path):
    rows = [f"{row % 2 + 7};{int(row >= 40)};{row * 37 % 101},5" for row in range(100)]
    (path := tmp_path / "all.csv").write_text("\n".join(["Machine;State;x", *rows]))
    found = dataset(path, label_column="state", group_column="machine", labels={"0": "ok", "1": "worn"})
    assert [(each.label, each.group) for each in found] == [("ok", "7"), ("ok", "8"), ("worn", "7"), ("worn", "8")]
    for samples, own in zip(
        found.values(), (range(0, 40, 2), range(1, 40, 2), range(40, 100, 2), range(41, 100, 2)), strict=True
    ):
        assert samples[:, 0].tolist() == [row * 37 % 101 + 0.5 for row in own]
    with pytest.raises(UserError, match=r"Set dataset\.label_column to one of Machine, State, x"):
        dataset(path)


@needs_shared
@pytest.mark.parametrize(
    ("name", "skipped", "separator", "columns"),
    [
        ("comment_preamble.csv", 6, ",", [1, 2, 3]),
        ("phyphox.csv", 1, ",", [1, 2, 3]),
        ("semicolons_text_columns.csv", 1, ";", [3, 4, 5]),
        ("tabs_decimal_comma.csv", 1, "\t", [1, 2]),
    ],
)
def test_real_tables(name, skipped, separator, columns):
    rows = [line.split(separator) for line in (ODD / name).read_text().splitlines()[skipped:] if line.strip()]
    expected = [[float(row[at].replace(",", ".")) for at in columns] for row in rows]
    assert read(ODD / name, variables=len(columns))[0].tolist() == expected


@needs_shared
@pytest.mark.parametrize("name", ["kick_drum.wav", "mimii_8_channel.wav"])
def test_real_sounds(name):
    expected, rate = soundfile.read(ODD / name, always_2d=True)
    np.testing.assert_allclose(read(ODD / name, sampling_rate=rate)[0][:, 0], 32768 * expected.mean(axis=1), atol=1e-9)


@needs_shared
def test_a_real_edge_impulse_export(tmp_path):
    found = dataset(ODD / "edge_impulse_export.zip", ["accZ", "gyrX"])
    shutil.unpack_archive(ODD / "edge_impulse_export.zip", tmp_path)
    assert {each.name for each in found} == {
        each.relative_to(tmp_path).as_posix() for each in tmp_path.glob("*/*.json")
    }
    for each, samples in found.items():
        assert (each.label, each.held_out) == (each.path.name.split(".")[0], each.name.startswith("testing"))
        assert samples.tolist() == [row[2:4] for row in json.loads(each.path.read_bytes())["payload"]["values"]]


@needs_shared
def test_real_matlab_files():
    found = dataset(SHARED / "data" / "cwru_bearing.tar.xz", ["*DE_time"], path_pattern="{label}_0.mat")
    assert len(found) == 10
    for each, samples in found.items():
        np.testing.assert_array_equal(samples, next(v for k, v in loadmat(each.path).items() if k.endswith("DE_time")))


def test_rates_are_found_under_every_spelling_of_time(tmp_path):
    slow, times = tone(tmp_path / "a.csv", 100), np.arange(500) / 250
    savemat(tmp_path / "b.mat", {"time": times, "x": np.sin(times)})
    restarting = tone(tmp_path / "c.csv", 250, times=np.r_[times, times])
    for other in (
        tmp_path / "b.mat",
        restarting,
        tone(tmp_path / "d.csv", 250, "sec,x"),
        tone(tmp_path / "e.csv", 250, "time,x"),
    ):
        with pytest.raises(UserError, match=f"{other.name} is sampled at 250"):
            read(slow, other)
    assert len(read(slow, tone(tmp_path / "f.csv", 100, "time,x", 1000))[1]) == 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n" + "0.1,,\n" * 9 + "1,2,3\n3,1,2\n" * 40, "line 2: y is empty"),
        ("x\n" + "1\n3\n" * 40 + "\n" * 20 + "2\n", "the 20 rows before it are empty"),
    ],
)
def test_missing_samples_are_never_passed_over(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv", variables=text.split()[0].split(","))
