from collections import Counter

import numpy as np
import pytest

from modelzoo import UserError
from modelzoo.config.schema import Dataset
from modelzoo.data.layout import Recording, find_recordings
from modelzoo.data.split import SPLITS, split_recordings, whole_units
from modelzoo.reporter import Reporter

TI_FILES = [*(f"classes/Normal/{n}.csv" for n in range(20)), *(f"classes/Anomaly/{n}.csv" for n in range(5))]


def split(folder, files, rows=1000, classifies=False, **keys):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    settings, reporter = Dataset(input_data_path=str(folder), **keys), Reporter(quiet=True)
    digests = {each: each.name for each in find_recordings(folder, settings, reporter, classifies)}
    return split_recordings(dict.fromkeys(digests, rows), digests, whole_units(digests, {}), settings, reporter)


def names(splits, *which):
    return [segment.recording.name for name in which for segment in splits[name]]


@pytest.mark.parametrize("kind", ["amongst_files", "within_files"])
@pytest.mark.parametrize("seed", range(8))
def test_every_row_is_in_exactly_one_split_and_anomalies_only_in_test(kind, seed, tmp_path):
    shares = np.random.default_rng(seed).dirichlet([3, 2, 2]).tolist()
    splits = split(tmp_path, TI_FILES, 97, split_type=kind, split_factor=shares, split_seed=seed)
    rows = Counter(
        (each.recording.name, row) for name in SPLITS for each in splits[name] for row in range(each.start, each.stop)
    )
    assert rows == Counter((name, row) for name in TI_FILES for row in range(97))
    assert not any("Anomaly" in name for name in names(splits, "train", "val"))


def test_shares_round_down_as_in_ti_and_the_seed_decides(tmp_path):
    first, again, other = (split(tmp_path, TI_FILES, split_factor=[0.58, 0.1], split_seed=seed) for seed in (1, 1, 2))
    assert [len(first[name]) for name in SPLITS] == [11, 2, 7 + 5]
    assert first == again != other
    pieces = split(tmp_path, TI_FILES, 100, split_type="within_files", split_factor=[0.58, 0.1])
    assert [(pieces[name][-1].start, pieces[name][-1].stop) for name in SPLITS] == [(0, 58), (58, 68), (68, 100)]


def test_wrapping_folders_letter_case_and_litter_change_nothing(tmp_path):
    files = [f"export/{name.upper().replace('CSV', 'csv')}" for name in TI_FILES]
    litter = ["export/CLASSES/.DS_Store", "__MACOSX/export/classes/Normal/1.csv", "export/CLASSES/NORMAL/._1.csv"]
    wrapped, plain = split(tmp_path / "a", files + litter), split(tmp_path / "b", TI_FILES)
    assert [name.lower() for name in names(wrapped, *SPLITS)] == [
        f"export/{name.lower()}" for name in names(plain, *SPLITS)
    ]


def test_patterns_give_labels_strata_and_extra_sets(tmp_path):
    files = [
        f"fan_{speed}_{state}/{n}.csv"
        for speed in ("low", "high", "off")
        for state in ("ok", "bad")
        for n in range(1, 11)
    ]
    keys = {"labels": {"ok": "Normal", "bad": "Anomaly"}, "extra_sets": {"idle": "fan_off_*/*"}, "split_order": "name"}
    splits = split(tmp_path, files, path_pattern="fan_{speed}_{label}/*.csv", split_factor=[0.8, 0.1], **keys)
    assert names(splits, "val") == ["fan_high_ok/9.csv", "fan_low_ok/9.csv"]
    assert len(splits["extra"]) == 20
    assert not any("off" in name for name in names(splits, *SPLITS))


def test_a_group_is_never_on_two_sides(tmp_path):
    files = [f"unit{unit}/normal/{n}.csv" for unit in range(10) for n in range(unit + 1)]
    splits = split(tmp_path, files, path_pattern="unit{group}/{label}/*")
    groups = [{segment.recording.group for segment in splits[name]} for name in SPLITS]
    assert [len(each) for each in groups] == [6, 3, 1]
    assert len(set.union(*groups)) == 10


def write_lists(folder, **lists):
    (folder / "annotations").mkdir()
    for name, lines in lists.items():
        (folder / "annotations" / f"instances_{name}_list.txt").write_text("\r\n".join(lines))


def test_annotations_are_followed_but_anomalies_are_not_trained_on(tmp_path):
    write_lists(tmp_path, train=["Normal/3.csv", "Anomaly/1.csv", ""], val=["normal\\4.csv"], test=["Normal/5.csv"])
    splits = split(tmp_path, TI_FILES)
    assert names(splits, "train", "val") == ["classes/Normal/3.csv", "classes/Normal/4.csv"]
    assert set(names(splits, "test")) == {"classes/Normal/5.csv", *TI_FILES[20:]}


@pytest.mark.parametrize(
    ("val", "message"), [("Normal/3.csv", "both train and val"), ("Normal/99.csv", "not a recording")]
)
def test_bad_annotations_are_refused(val, message, tmp_path):
    write_lists(tmp_path, train=["Normal/3.csv"], val=[val], test=["Normal/5.csv"])
    with pytest.raises(UserError, match=message):
        split(tmp_path, TI_FILES)


@pytest.mark.parametrize(
    ("files", "message"), [(TI_FILES[20:], "no Normal recordings"), (["classes/worn/1.csv"], "dataset.labels")]
)
def test_missing_and_unknown_classes_are_named(files, message, tmp_path):
    with pytest.raises(UserError, match=message):
        split(tmp_path, files)


@pytest.mark.parametrize("seed", range(4))
def test_validation_takes_whole_anomalous_groups_and_leaves_the_healthy_split_alone(seed, tmp_path):
    files = [f"{unit}/{label}/{n}.csv" for unit in range(10) for label in ("Normal", "Anomaly") for n in range(2)]
    keys = {"path_pattern": "{group}/{label}/*", "split_seed": seed}
    plain, moved = split(tmp_path, files, **keys), split(tmp_path, files, validation_anomalies=0.3, **keys)
    faulty = {name: Counter(each.split("/")[0] for each in names(moved, name) if "Anomaly" in each) for name in SPLITS}
    assert [list(faulty[name].values()) for name in SPLITS] == [[], [2] * 3, [2] * 7]
    for name in SPLITS:
        assert {each for each in {*names(plain, name)} ^ {*names(moved, name)} if "Normal" in each} == set()


def test_a_share_of_anomalies_that_moves_none_is_refused(tmp_path):
    with pytest.raises(UserError, match="less than one whole recording"):
        split(tmp_path, TI_FILES, validation_anomalies=0.1)


def test_nested_class_folders_are_refused_until_a_pattern_says_which(tmp_path):
    files = [f"{label}/day{day}/{n}.csv" for label in ("good", "worn") for day in (1, 2) for n in range(5)]
    with pytest.raises(UserError, match=r"unclear which folder of good/day1/0\.csv names the class"):
        split(tmp_path, files, classifies=True)
    splits = split(tmp_path, files, classifies=True, path_pattern="{label}/day*/*")
    assert Counter(each.recording.label for each in splits["train"]) == {"good": 6, "worn": 6}


@pytest.mark.parametrize("seed", range(8))
def test_groups_with_a_rarer_class_reach_every_split(seed, tmp_path):
    files = [f"{label}/{unit}.csv" for label, units in (("good", 10), ("worn", 5)) for unit in range(units)]
    splits = split(tmp_path, files, classifies=True, path_pattern="{label}/{group}.csv", split_seed=seed)
    assert [sum("worn" in each for each in names(splits, name)) for name in SPLITS] == [3, 1, 1]
    assert sum(len({each.recording.group for each in splits[name]}) for name in SPLITS) == 10


def test_lists_hold_without_a_classes_folder_unless_they_divide_a_group(tmp_path):
    listed = {name: [f"a/{n}_x.csv", f"b/{n}_x.csv"] for n, name in enumerate(SPLITS[::-1])}
    (tmp_path / "annotations").mkdir()
    for name, files in listed.items():
        (tmp_path / "annotations" / f"{name}_list.txt").write_text("\n".join(files))
    files = [each for files in listed.values() for each in files]
    splits = split(tmp_path, files, classifies=True)
    assert {name: names(splits, name) for name in SPLITS} == listed
    with pytest.raises(UserError, match="puts the group x in both"):
        split(tmp_path, files, classifies=True, path_pattern="{label}/*_{group}.csv")


@pytest.mark.parametrize("seed", range(60))
def test_no_way_of_splitting_shares_a_sample_a_group_or_a_section(seed, tmp_path):
    rng = np.random.default_rng(seed)
    keys = [{}, {"fold": (1 + seed % 3, 3)}, {"test_groups": ["0"]}, {"split_type": "sections"}][seed % 4]
    grouped = "test_groups" in keys or rng.random() < 0.5
    recordings = [
        Recording(tmp_path / str(n), str(n), label, group=str(n % 9) if grouped else None, stratum=(label,))
        for n, label in enumerate(rng.choice(["a", "b", "c"], 80).tolist())
    ]
    digests = {each: str(rng.integers(150)) for each in recordings}
    sections = {each: f"{each.label}{digests[each][-1]}" for each in recordings if "split_type" in keys and not grouped}
    settings, reporter = Dataset(input_data_path=".", split_seed=seed, **keys), Reporter(quiet=True)
    splits = split_recordings(dict.fromkeys(recordings, 9), digests, whole_units(digests, sections), settings, reporter)
    train, val, test = ({each.recording for each in splits[name]} for name in SPLITS)
    for first, second in ((train, val), (train, test), (val, test)):
        assert not {digests[each] for each in first} & {digests[each] for each in second}
    for trait in (sections.get, lambda each: each.group):
        assert not set(map(trait, train | val)) & set(map(trait, test)) - {None}
    assert train and (train | val | test == set(recordings)) != any(
        "are not used" in each for each in reporter.warnings
    )


def test_a_test_folder_stays_the_test(tmp_path):
    files = [f"{side}/{label}/{n}.csv" for side in ("Train", "test") for label in "ab" for n in range(6)]
    splits = split(tmp_path, files, classifies=True, path_pattern="{label}/*")
    assert names(splits, "test") == [name for name in files if name.startswith("test")] and len(splits["val"]) == 4


def test_the_order_of_a_groups_classes_does_not_part_it_from_the_others(tmp_path):
    files = [f"m{n}/{(n + at) % 2}/{label}/x.csv" for n in range(5) for at, label in enumerate("ab")]
    splits = split(tmp_path, files, classifies=True, path_pattern="{group}/*/{label}/*", split_factor=[0.6, 0.2])
    assert [len(splits[name]) for name in SPLITS] == [6, 2, 2]
