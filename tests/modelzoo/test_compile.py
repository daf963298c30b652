"""`compile`, `bench` and `verify`, as users call them."""

import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import parser

import modelzoo
from targets.cores import CORES
from targets.toolchain import cross_compiler
from tests.machines import TUNED_CORES, WARNINGS, needs_arm_gcc
from tests.random_tflite import RandomModel
from tests.torch_models import Periodic, Residual, export

pytestmark = pytest.mark.filterwarnings("ignore")


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "modelzoo", *map(str, arguments)], capture_output=True, text=True)


def chain(path, *kinds, integer=True):
    model = RandomModel(3, integer)
    x = source = model.value((1, 20, 20, 8), model.quant(0.05))
    for kind in kinds:
        x = getattr(model, kind)(x)
    path.write_bytes(model.writer.finish([source.index], [x.index]))
    return path


@pytest.fixture
def model(tmp_path):
    return chain(
        tmp_path / "net.tflite", "residual", "depthwise", "conv_and_pool", "resize", "arithmetic", "dense", "softmax"
    )


def test_compiling_imports_no_torch_and_leaves_only_this_targets_files(model, tmp_path):
    program = (
        "import modelzoo, sys; modelzoo.compile_model(sys.argv[1], 'PICO', sys.argv[2]); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, model, tmp_path / "out"], text=True) == "False\n"
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"model.h", "model.c", "model_kernels.S"}
    assert command("compile", model, "--target", "esp32", "--output", tmp_path / "out").returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"model.h", "model.c"}


def test_a_users_own_file_is_not_overwritten(model, tmp_path):
    (tmp_path / "model.c").write_text("int mine;")
    with pytest.raises(modelzoo.UserError, match="not overwritten"):
        modelzoo.compile_model(model, "host", tmp_path)
    assert (tmp_path / "model.c").read_text() == "int mine;"
    with pytest.raises(modelzoo.UserError, match="--name"):
        modelzoo.compile_model(model, "host", tmp_path, name="../x")


@pytest.mark.parametrize("core", TUNED_CORES)
@pytest.mark.parametrize("toolchain", [pytest.param("gcc", marks=needs_arm_gcc), "zig"])
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.sampled
def test_no_compiler_warns(model, core, toolchain, level, tmp_path):
    floats = chain(
        tmp_path / "float.tflite", "depthwise", "conv_and_pool", "activation", "dense", "softmax", integer=False
    )
    for path in (model, floats):
        for source in modelzoo.compile_model(path, core, tmp_path / path.stem)["files"][1:]:
            assert cross_compiler(CORES[core], toolchain, level).compile(source, tmp_path, WARNINGS).stat().st_size


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_two_models_link_into_one_cpp_program(model, tmp_path):
    main = '#include "first.h"\n#include "second.h"\nint main() {\n'
    for name in ("first", "second"):
        main += f"static {name}_input_t {name}_in[{name.upper()}_INPUT_SIZE];\n"
        main += f"{name}_output_t {name}_out[{name.upper()}_OUTPUT_SIZE];\n"
        main += f"{name}_run({name}_in, {name}_out);\n"
    (tmp_path / "main.cpp").write_text(main + "return first_out[0] != second_out[0];\n}\n")
    for target in ("cortex-m4", "host"):
        files = [
            path
            for name in ("first", "second")
            for path in modelzoo.compile_model(model, target, tmp_path, name)["files"][1:]
        ]
        if target == "host":
            subprocess.run(
                ["gcc", "-Wall", "-Wextra", "-Werror", "main.cpp", *files, "-o", "main"], cwd=tmp_path, check=True
            )
            assert subprocess.run([tmp_path / "main"]).returncode == 0
        else:
            compiler = cross_compiler(CORES[target])
            compiler.link(
                [compiler.compile(path, tmp_path) for path in files], ["first_run", "second_run"], tmp_path / "both.elf"
            )


def test_every_unsupported_node_is_named_at_once(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 17]> g (float[N, 4] x) => (float[N, 4] y) {
        [fine] a = Relu(x)
        [first] b = Asin(a)
        [second] c = Hardmax(b)
        [third] d = Pow(a, a)
        y = Add(c, d) }"""
    onnx.save(parser.parse_model(text), tmp_path / "odd.onnx")
    done = command("compile", tmp_path / "odd.onnx", "--target", "pico", "--output", tmp_path / "out")
    assert done.returncode == 1
    assert re.findall(r"^  (\w+) '(\w+)'", done.stderr, re.M) == [
        ("Asin", "first"),
        ("Hardmax", "second"),
        ("Pow", "third"),
    ]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("suffix", [".tflite", ".onnx"])
def test_a_cut_or_foreign_file_gets_one_line(model, suffix, tmp_path):
    export(Residual, tmp_path / "net.onnx", dynamo=False)
    whole = model.with_suffix(suffix).read_bytes()
    cuts = [whole[: len(whole) * part // 20] for part in range(20)]
    for content in [
        *cuts,
        b"<html>not a model</html>",
        model.with_suffix(".onnx" if suffix == ".tflite" else ".tflite").read_bytes(),
    ]:
        (tmp_path / f"bad{suffix}").write_bytes(content)
        with pytest.raises(modelzoo.UserError, match=rf"\A.*bad\{suffix}: it is not a whole .*\Z"):
            modelzoo.compile_model(tmp_path / f"bad{suffix}", "host", tmp_path / "out")


def test_a_layer_name_stays_text(tmp_path):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[1, 4] x) => (float[1, 4] y) { y = Relu(x) }'
    network = parser.parse_model(text)
    network.graph.node[0].name = "*/\n#error escaped\n/*"
    onnx.save(network, tmp_path / "named.onnx")
    assert modelzoo.verify(tmp_path / "named.onnx", ["host"])["host"]["match"]


def test_calibration_reads_each_form_of_data_and_reports_the_loss(tmp_path):
    export(Residual, tmp_path / "net.onnx", dynamo=False)
    samples = np.random.default_rng(0).normal(size=(40, 3, 12, 12)).astype(np.float32)
    np.save(tmp_path / "stack.npy", samples)
    np.savez(tmp_path / "named.npz", anything=samples[:, None])
    np.savetxt(tmp_path / "rows.csv", samples.reshape(40, -1), delimiter=";")
    (tmp_path / "folder").mkdir()
    for index, sample in enumerate(samples):
        np.save(tmp_path / "folder" / f"{index:02}.npy", sample)
    losses = [
        modelzoo.compile_model(tmp_path / "net.onnx", "pico", tmp_path / "out", calibrate=tmp_path / name)[
            "calibration"
        ]
        for name in ("stack.npy", "named.npz", "rows.csv", "folder")
    ]
    assert losses == losses[:1] * 4
    assert losses[0]["samples"] == 40
    assert losses[0]["outputs"][0]["signal_to_noise_db"] > 30
    np.save(tmp_path / "channels_last.npy", samples.transpose(0, 2, 3, 1))
    with pytest.raises(modelzoo.UserError, match=r"takes samples of \[1, 3, 12, 12\]"):
        modelzoo.compile_model(
            tmp_path / "net.onnx", "pico", tmp_path / "out", calibrate=tmp_path / "channels_last.npy"
        )


def test_several_inputs_are_calibrated_by_name(tmp_path):
    export(Periodic, tmp_path / "net.onnx", dynamo=False)
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "data.npz", in1=rng.normal(size=(30, 4)), in0=rng.normal(size=(30, 20)))
    done = command(
        "compile", tmp_path / "net.onnx", "--target", "host", "--output", tmp_path, "--calibrate", tmp_path / "data.npz"
    )
    assert re.search(r"signal to noise [23]\d\.\d dB", done.stdout)
    assert (
        "model_run(const model_input0_t *input0, const model_input1_t *input1, model_output_t *output);"
        in (tmp_path / "model.h").read_text()
    )


def test_the_layers_of_bench_add_up_to_its_total(model):
    (costs,) = modelzoo.bench(model, ["pico"]).values()
    assert sum(layer["cycles"] for layer in costs["layers"]) == pytest.approx(
        costs["cycles"], abs=40 * len(costs["layers"])
    )
    assert costs["layers"][0]["macs"] == 20 * 20 * 8 * 72
    assert 0 < sum(layer["flash_bytes"] for layer in costs["layers"]) < costs["flash_bytes"]
    assert max(layer["ram_bytes"] for layer in costs["layers"]) < costs["ram_bytes"]
    assert re.search(rf"total .* {costs['cycles']:,} ", command("bench", model, "--target", "pico").stdout)


def corrupt_bias(path, layer):
    text, count = re.subn(rf"({layer}_bias\[\d+\] = \{{)[^}}]*", r"\g<1>99999", path.read_text())
    assert count == 1
    path.write_text(text)


@pytest.mark.parametrize("target", ["cortex-m4", "host"])
def test_verify_names_the_first_layer_that_differs(model, target, tmp_path):
    modelzoo.compile_model(model, target, tmp_path / "out", "net")
    arguments = ("verify", model, "--target", target, "--name", "net", "--sources", tmp_path / "out")
    assert command(*arguments).returncode == 0
    corrupt_bias(tmp_path / "out" / "net.c", "net_network_2_conv")
    done = command(*arguments)
    assert (done.returncode, "DIFFERS, first at net_network_2_conv" in done.stdout) == (1, True)


@pytest.mark.slow
def test_bench_and_verify_take_a_run(small_config, tmp_path):
    run = modelzoo.run(small_config, tmp_path, {"common.target_device": ["pico", "f28p55"]}, quiet=True)
    costs, reported = modelzoo.bench(run.folder)["pico"], run.results["targets"]["pico"]
    assert costs["cycles"] == sum(reported["cycles"][part] for part in ("features", "watch", "network"))
    assert (costs["flash_bytes"], costs["ram_bytes"]) == (reported["flash_bytes"], reported["ram_bytes"])
    assert all(each["match"] for each in modelzoo.verify(run.folder, ["pico", "f28p55", "cortex-m3"]).values())
    corrupt_bias(run.folder / "firmware" / "pico" / "src" / "model.c", "model_scorer_2_conv")
    assert modelzoo.verify(run.folder, ["pico"])["pico"]["first_difference"].startswith("model_scorer_2_conv (conv")
    for stage in ("base", "quantization"):
        assert run.results["training"][stage]["tflite_score_difference"] < (1e-5 if stage == "base" else 0.02)
        for name in ("model.onnx", "model.tflite"):
            assert modelzoo.verify(run.folder / "training" / stage / name, ["cortex-m4"])["cortex-m4"]["match"]
