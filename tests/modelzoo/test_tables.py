"""A recording as people save it gives the same samples as a clean one, or an error that names the place."""

import numpy as np
import pytest

from feature_extraction.spec import FeatureSpec
from modelzoo import UserError
from modelzoo.config.schema import Dataset
from modelzoo.data.layout import Recording
from modelzoo.data.samples import load_samples
from modelzoo.reporter import Reporter

VALUES = np.round(np.random.default_rng(0).normal(0, 40, (50, 3)), 2)
ROWS = [f"{index},{x},{y},{z}" for index, (x, y, z) in enumerate(VALUES)]
CLEAN = "\n".join(["Time,Vibx,Viby,Vibz", *ROWS, ""])
FORMS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "quoted": "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    "title and empty rows": "Fan 3, bench A\n,,,\n" + CLEAN.replace("\n7,", "\n\n,,,\n7,") + "\n\n",
    "comments": "# rate: 4000\n# " + CLEAN.replace("\n9,", "\n# restarted\n9,"),
    "units row": CLEAN.replace("Vibz\n", "Vibz\ns,g,g,g\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "no header": "\n".join(ROWS),
    "no header or time": "\n".join(row.partition(",")[2] for row in ROWS),
    "millisecond clock": "\n".join(
        ["ms,Vibx,Viby,Vibz", *(f"{n // 4},{row.partition(',')[2]}" for n, row in enumerate(ROWS))]
    ),
    "wrapping counter": "\n".join(
        ["seq,Vibx,Viby,Vibz", *(f"{n % 16},{row.partition(',')[2]}" for n, row in enumerate(ROWS))]
    ),
    "serial monitor": "\n".join(f"12:00:01.123 -> {row.partition(',')[2]}" for row in ROWS),
    "upper case": CLEAN.upper(),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "text column": "\n".join(["Time,State,Vibx,Viby,Vibz", *(row.replace(",", ",on,", 1) for row in ROWS)]),
}


def read(folder, *texts, variables=3, decimal=None, encoding="utf-8"):
    recordings = []
    for index, text in enumerate(texts):
        (folder / f"{index}.csv").write_bytes(text.encode(encoding))
        recordings.append(Recording(folder / f"{index}.csv", f"{index}.csv", "Normal"))
    return list(
        load_samples(
            recordings,
            FeatureSpec(variables=variables),
            Dataset(input_data_path=".", decimal=decimal),
            Reporter(quiet=True),
        ).of.values()
    )


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_samples_alone_or_among_clean_files(form, tmp_path):
    for texts in ([FORMS[form]], [CLEAN, FORMS[form]], [FORMS[form], CLEAN]):
        for samples in read(tmp_path, *texts):
            np.testing.assert_array_equal(samples, VALUES)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(encoding, tmp_path):
    np.testing.assert_array_equal(read(tmp_path, CLEAN.replace("Vibx", "x (m/s²)"), encoding=encoding)[0], VALUES)


def test_columns_are_matched_by_name_or_index(tmp_path):
    reversed_columns = "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines())
    np.testing.assert_array_equal(read(tmp_path, CLEAN, reversed_columns)[1], VALUES)
    np.testing.assert_array_equal(read(tmp_path, CLEAN, variables=["vibz", "Vibx"])[0], VALUES[:, [2, 0]])
    np.testing.assert_array_equal(read(tmp_path, CLEAN, variables=[1])[0], VALUES[:, [1]])


@pytest.mark.parametrize("row", [0, 20])
@pytest.mark.parametrize("cell", ["nan", "", "#N/A", "inf", "12 g", "1_0"])
def test_a_bad_cell_is_named(row, cell, tmp_path):
    damaged = CLEAN.replace(ROWS[row], f"{row},1.5,{cell},2.5")
    with pytest.raises(UserError, match=rf"0\.csv, line {row + 2}: Viby is"):
        read(tmp_path, damaged)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([CLEAN.replace(ROWS[9], ROWS[9] + ",4")], "line 11: 5 cells, where other rows have 4"),
        ([CLEAN + "50,1.5"], "line 52: 2 cells"),
        (["Time,a,b\n" + "1,2,3\n" * 9], r"has 2 channels \(a, b\), but the features need 3"),
        ([CLEAN, CLEAN.replace("Viby", "Temp")], "1.csv has no column 'Viby'"),
        (["1,2,3\n" * 9, "1,2,3,4\n" * 9], "1.csv has 4 columns"),
        (["Time,a,b,c\n"], "no rows of numbers"),
        ([CLEAN.replace("\n9,", "\n,,," * 99 + "\n9,")], "the 99 rows before it are empty"),
        ([""], "no rows of numbers"),
        (["a;b;c\n" + "1,382;63,571;12\n" * 9], "dataset.decimal"),
        (["a;b;c\n" + "1.382;63.571;12\n" * 9], "dataset.decimal"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named(texts, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, *texts)


def test_the_decimal_mark_settles_an_ambiguous_file(tmp_path):
    text = "a;b;c\n" + "1,382;63,571;12\n" * 9
    assert read(tmp_path, text, decimal=",")[0][0].tolist() == [1.382, 63.571, 12]
    assert read(tmp_path, text, decimal=".")[0][0].tolist() == [1382, 63571, 12]


def test_arrays_lose_their_time_column_and_pickles_are_refused(tmp_path):
    def load(name):
        recording = Recording(tmp_path / name, name, "Normal")
        return load_samples(
            [recording], FeatureSpec(variables=3), Dataset(input_data_path="."), Reporter(quiet=True)
        ).of[recording]

    np.save(tmp_path / "a.npy", np.column_stack([np.arange(50), VALUES]))
    np.testing.assert_array_equal(load("a.npy"), VALUES)
    np.save(tmp_path / "b.npy", np.array([{}], object))
    (tmp_path / "c.pkl").write_bytes(b"")
    for name, message in (("b.npy", "plain numbers"), ("c.pkl", "is a pickle")):
        with pytest.raises(UserError, match=message):
            load(name)
