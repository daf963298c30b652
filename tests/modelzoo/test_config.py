from pathlib import Path

import pytest

from modelzoo import UserError
from modelzoo.catalogue import example_folders
from modelzoo.config.loading import load_config, parse_override, read_sections
from modelzoo.models.families import size_model
from modelzoo.reporter import Reporter
from modelzoo.search.plan import make_plan

FEATURES = "data_processing_feature_extraction"


def load(path, *settings):
    reporter = Reporter(quiet=True)
    return load_config(path, dict(map(parse_override, settings)), reporter), reporter.warnings


@pytest.mark.parametrize("path", [path for folder in example_folders().values() for path in folder.glob("*.yaml")])
def test_the_examples_load(path):
    sections = read_sections(path, {})
    sections["data_processing_feature_extraction"].setdefault("feature_extraction_name", "MFE")  # so no data is read
    config = make_plan(sections, path, Reporter(quiet=True)).first if "sweep" in sections else load(path)[0]
    model = size_model(config.training.model_name, config.training.model_parameters, config.features, classes=4)
    least = (
        2_000
        if path.parent.name in ("bearing_cwru", "bldc_motor", "drone_detection") or "sweep" in path.read_text()
        else 5_000
    )
    assert least < model.parameters < 250_000


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("training.batchsize=3", "training.batchsize: there is no such key. Did you mean batch_size"),
        ("trainig.batch_size=3", "Did you mean training"),
        ("dataset.batch_size=3", "It belongs in training"),
        ("training.batch_size=many", "training.batch_size: the value should be a valid integer"),
        ("training.learning_rate=.nan", "training.learning_rate"),
        ("training.model_name=AD_17", "Did you mean AD_1"),
        ("training.model_name=", "training.model_name: this is required"),
        ("common.target_device=[pico, picco]", "no target 'picco'"),
        ("common.task_type=forecasting", "forecasting is not supported"),
        ("common.run_name=../outside", "must be a plain name"),
        ("dataset.split_factor=[0.8, 0.3]", "more than 1"),
        ("dataset.path_pattern=*.csv", "needs a {label}"),
        (f"{FEATURES}.offset=4", "would change the features"),
        (f"{FEATURES}.gain_variations={{a: [1, 2]}}", "would change the features"),
        (f"{FEATURES}.feat_ext_transform=[FFT_Q15]", "FFT_Q15, which is not implemented"),
        (f"{FEATURES}.feature_extraction_name=Custom_Default_MSPM0", "Q15"),
        (f"{FEATURES}.feature_extraction_name=Generic_256Input_FFT", "no preset"),
        (f"{FEATURES}.log_threshold=__import__('os')", "log_threshold: the value should be a valid number"),
        (f"{FEATURES}.min_bin=250", "past the end"),
        (f"{FEATURES}.variables=0", "expected a count"),
        ("batch_size=3", "needs its section"),
    ],
)
def test_a_mistake_is_named(small_config, setting, message):
    with pytest.raises(UserError) as error:
        load(small_config, setting)
    assert message in str(error.value)


def test_unimplemented_ti_keys_are_named_and_passed_over(small_config):
    config, warnings = load(
        small_config, "training.auto_quantization=true", f"{FEATURES}.offset=0", "training.quantization=2"
    )
    assert "training.auto_quantization" in warnings[0]
    assert "we do not drive TI's NPU" in warnings[1]
    assert config.training.model_name == "AD_17k"


def test_values_are_read_as_users_write_them(small_config):
    settings = ("training.learning_rate=1e-3", "training.optimizer=Adam", "training.model_name=ad_4K")
    config, _ = load(small_config, *settings, "dataset.split_factor=[0.5]", "dataset.labels={off: Normal, 01: Anomaly}")
    assert (config.training.learning_rate, config.training.optimizer, config.training.model_name) == (
        0.001,
        "adam",
        "AD_4k",
    )
    assert config.dataset.split_factor == (0.5, 0.25, 0.25)
    assert config.dataset.labels == {"off": "Normal", "01": "Anomaly"}


def test_a_path_is_relative_to_where_it_was_written(small_config, small_dataset, tmp_path, monkeypatch):
    config = tmp_path / "project" / "config.yaml"
    config.parent.mkdir()
    config.write_text(small_config.read_text().replace(str(small_dataset), "recordings"), encoding="utf-16")
    monkeypatch.chdir(tmp_path)
    assert Path(load(config)[0].dataset.input_data_path) == tmp_path / "project" / "recordings"
    assert Path(load(config, "dataset.input_data_path=2024")[0].dataset.input_data_path) == tmp_path / "2024"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training:\n  seed: 1\n  seed: 2\n", "line 3: seed is given twice"),
        ("training:\n\tseed: 1\n", "line 2"),
        ("", "is not a config"),
        ("seed: 1", "seed is not a section"),
        ("a: &a [*a]", "too many"),
        ("a: " + "[" * 5000, "cannot be read"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_refused(text, message, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load(tmp_path / "config.yaml")


def test_names_that_look_like_numbers_or_dates_stay_as_written(small_config):
    config, _ = load(small_config, "dataset.test_groups=[07, 010, 2024-05-01, 2024-13-45, 12:30, Off, 3]")
    assert config.dataset.test_groups == ("07", "010", "2024-05-01", "2024-13-45", "12:30", "Off", "3")


def test_a_number_with_a_leading_zero_is_decimal(small_config):
    config, _ = load(small_config, "training.batch_size=010", "compilation.enable=no")
    assert config.training.batch_size == 10
    assert config.compilation.enable is False
