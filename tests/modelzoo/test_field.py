"""The watch's settings, and the figures of its alarms and commissioning."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from scipy.stats import poisson

import modelzoo
from codegen.execution import report_type
from codegen.watch import Status
from modelzoo.catalogue import example_folders
from modelzoo.config.schema import Deployment
from modelzoo.evaluation.field import Episode, alarm_figures
from modelzoo.watching import faulty_classes
from tests.detectors import FAN, preset, random_detector
from tests.machines import SHARED, needs_shared


def test_alarms_are_counted_by_their_starts_and_timed_from_the_first_sample():
    detector = random_detector(np.random.default_rng(0), preset(FAN, num_frame_concat=4, sampling_rate=4000))

    def episode(faulty, statuses):
        reports = np.zeros(len(statuses), report_type(detector))
        reports["status"] = statuses
        return Episode(faulty, reports)

    healthy = [
        episode(False, [0, 0, 0, 1, 1, 0, 1] + [0] * 995),
        episode(False, [0, 0, 1] + [0] * 348 + [Status.SENSOR_STUCK]),
    ]
    faults = [episode(True, statuses) for statuses in ([0, 0, 1, 1, 1], [0, 0, 0, 0, 1], [0] * 5, [0] * 4)]
    figures = alarm_figures([*healthy, *faults], detector)
    assert figures["healthy_seconds"] == pytest.approx(86.4)  # 1,350 windows, 64 ms apart
    assert figures["false_alarms_per_day"] == pytest.approx(3000)
    assert poisson.cdf(3, figures["at_most_per_day"] / 1000) == pytest.approx(0.05)
    assert (figures["faults"], figures["faults_alarmed"]) == (3, 2)
    assert figures["median_delay_seconds"] == pytest.approx(0.256 + 3 * 0.064)
    assert figures["sensor_fault_share"] == 1 / 1373
    too_short = alarm_figures([episode(False, [0, 0])], detector)
    assert (too_short["healthy_windows"], too_short["false_alarms_per_day"]) == (0, None)
    untimed = alarm_figures([*healthy, *faults], replace(detector, spec=preset(FAN)))
    assert (untimed["false_alarms_per_day"], untimed["median_delay_windows"]) == (None, 4)


def test_healthy_classes_are_found_by_name_or_given():
    classes = ("fan_abnormal", "Fan_Normal", "broken", "not_ok", "pump OK", "unhealthy")
    assert faulty_classes(Deployment(), classes) == [0, 2, 3, 5]
    assert faulty_classes(Deployment(), ("left", "right")) == []
    assert faulty_classes(Deployment(healthy_classes="LEFT"), ("left", "right")) == [1]
    with pytest.raises(modelzoo.UserError, match="Did you mean left"):
        faulty_classes(Deployment(healthy_classes="lift"), ("left", "right"))


def test_the_limits_from_training_tell_a_bad_sensor_from_a_bad_machine(small_config, small_dataset, tmp_path):
    settings = {"training.model_name": "Mahalanobis", "deployment.alarm_votes": 2, "deployment.alarm_windows": 7}
    run = modelzoo.run(small_config, tmp_path / "run", settings, quiet=True)
    assert run.results["alarms"]["sensor_fault_share"] == 0 and run.results["alarms"]["faults_alarmed"] > 0
    assert "An alarm starts at 2 faulty windows of 7" in run.report.read_text()
    table = np.loadtxt(small_dataset / "classes/Normal/normal_001.csv", delimiter=",", skiprows=1)
    z = table[:, 3].copy()
    for name, spoilt in enumerate((z, 0 * z, z // 1000, z.clip(*np.quantile(z, [0.15, 0.85])) * 2)):
        table[:, 3] = spoilt
        np.savetxt(tmp_path / f"{name}.csv", table, delimiter=",", header="Time,Vibx,Viby,Vibz", comments="")
    assert [each.sensor_faults for each in modelzoo.predict(run.folder, list(tmp_path.glob("*.csv")))] == [
        0,
        13,
        13,
        13,
    ]


@pytest.mark.parametrize("model", ["AD_17k", "GMM"])
def test_quantization_2_has_only_power_of_two_scales(small_config, model, tmp_path):
    settings = {"training.model_name": model, "training.quantization": 2, "common.target_device": "cortex-m4"}
    run = modelzoo.run(small_config, tmp_path, settings, quiet=True)
    graph = onnx.load(run.folder / "training" / "quantization" / "model.onnx").graph
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    scales = np.hstack([constants[node.input[1]] for node in graph.node if node.op_type.endswith("Linear")])
    assert len(scales) > 100 and set(np.frexp(scales)[0]) == {0.5}
    assert "do not drive" in run.results["warnings"][0] and run.results["targets"]["cortex-m4"]["golden_match"]
    metrics = run.results["metrics"]
    assert metrics["deployed"]["roc_auc"] == pytest.approx(metrics["float"]["roc_auc"], abs=0.02)
    assert "static NOINLINE void model_finish" not in (run.folder / "firmware/cortex-m4/src/model.c").read_text()


@needs_shared
def test_commissioning_on_the_real_ceiling_fan(tmp_path):
    settings = {"dataset.input_data_path": SHARED / "data" / "ceiling_fan.tar.xz", "compilation.enable": False}
    results = modelzoo.run(example_folders()["ceiling_fan"] / "config.yaml", tmp_path, settings, quiet=True).results
    for name, files in (("moving", 299), ("another occasion", 286)):
        assert results["extra_sets"][name]["flagged"] > 0.99
        assert results["commissioning"][name]["healthy_windows"] == files - 60
        assert results["commissioning"][name]["false_positive_rate"] < 0.05
    assert (
        results["commissioning"]["low"]["recall"] >= 0.9 > 0.05 > results["commissioning"]["low"]["false_positive_rate"]
    )
