"""Every subcommand and flag of Trefoil 0.1, the keys of its JSON, and the files that it wrote."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
LIMITS = "--max-tensor-bytes 1000000 --max-total-bytes 100000000 --max-nodes 100 --max-nesting 4"
PIXELS = "--mean 127.5 --scale 0.00784,0.00784,0.00784"


@pytest.fixture
def use(trefoil):
    """Runs a command line in a copy of this folder, and checks that its JSON has these keys."""
    shutil.copytree(HERE, ".", dirs_exist_ok=True)
    np.save("input.npy", (np.arange(192) * 37 % 256 - 128).astype(np.int8).reshape(1, 3, 8, 8))
    np.save("batch.npy", np.random.default_rng(0).uniform(-1, 1, (4, 3, 8, 8)))
    np.save("classes.npy", np.arange(4))
    Path("labels.txt").write_text("a\nb\nc\nd\n")

    def run(line, keys=""):
        report = trefoil.report(*line.split())
        assert set(keys.split()) <= set(report), list(report)
        return report

    return run


def test_exit_statuses(trefoil):
    assert trefoil("--version").stdout.startswith("trefoil ")
    trefoil("--help")
    trefoil("check", "missing.tflite", status=1)
    trefoil("check", "--unknown-flag", status=2)


def test_devices_and_check(use):
    use("devices", "backends")
    report = use(f"check model.onnx --backend cpu --fp16 --shape 2,3,8,8 {LIMITS}", "inputs outputs nodes ready")
    assert {"name", "op", "ok"} <= set(report["nodes"][0])


@pytest.mark.parametrize("backend", ["reference", "cpu", "opencl --on-cpu 0,Softmax", "auto"])
def test_a_stored_model_gives_the_same_bytes(use, backend):
    use(f"run quantized.tflite --input input.npy --backend {backend} --threads 2 --output-dir out {LIMITS}")
    assert np.load("out/0.npy").tolist() == [[-23, -52, -94, -86]]


@pytest.mark.parametrize("fitting", ["stretch --channels rgb", "crop --channels bgr", "pad --fp16"])
def test_run(use, fitting):
    use(
        f"run model.onnx --input image.png {PIXELS} --tap features --labels labels.txt --resize {fitting}",
        "outputs top",
    )


def test_bench(use, trefoil):
    timing = "--backend cpu --threads 1 --warmup 0 --runs 1"
    line = f"bench model.onnx {timing} --shape 2,3,8,8 --fp16 --profile --trace trace.json --html page.html {LIMITS}"
    report = use(line, "median_ms load_ms kernels_compiled nodes")
    assert {"name", "op", "backend", "kernel"} <= set(report["nodes"][0])
    assert Path("trace.json").exists()
    assert Path("page.html").exists()
    comparison = use("bench --compare report.json report.json", "about figures")
    assert {"of", "figure", "a", "b", "b_gain"} <= set(comparison["figures"][0])
    lists = "peaks layers layers_on_fewer_threads networks left_out recommendations"
    use(f"bench {timing} --seconds 1 --only softmax", f"version warmup runs seconds {lists}")


def test_a_stored_tuning_is_heeded(use, trefoil):
    use(
        "tune quantized.tflite -o new.txt --seconds 0.01 --shape 1,3,8,8 --fp16",
        "path trials rejected before_ms after_ms",
    )
    use(f"tune quantized.tflite --output new.txt --seconds 0.01 {LIMITS}")
    stored = Path("tuning.txt").read_text()
    device = re.search(r"^opencl +(.*?),", trefoil("devices").stdout, re.MULTILINE)[1]
    Path("here.txt").write_text(re.sub(r"(?m)^device .*", f"device {device}", stored))
    report = use("bench quantized.tflite --backend opencl --tuning here.txt --warmup 0 --runs 1")
    assert set(re.findall(r"(?m)^layer \S+ (\S+)", stored)) <= {node["kernel"] for node in report["nodes"]}


@pytest.mark.parametrize("target", ["generic", "cortex-m0", "cortex-m4", "cortex-m55"])
def test_compile(use, target):
    sections = "--weights-section .weights --arena-section .arena"
    use(f"compile quantized.tflite -o a --target {target} --name m --max-ram 9999 {sections} {LIMITS}")
    use(
        "compile model.onnx --output-dir b --bf16 --shape 2,3,8,8 --tap features",
        "arena_bytes state_bytes flash_bytes inputs outputs layers",
    )
    assert Path("a/m.h").exists()
    assert Path("b/model.h").exists()


@pytest.mark.parametrize(
    "options",
    [
        "--scheme int8 --method minmax --keep-int16 features --keep-float Softmax",
        "--scheme int16 --method kl --no-bias-correction --float-io",
        "--scheme pow2-int8 --method percentile --percentile 99.9 --limit 2",
        f"--scheme pow2-int16 --shape 1,3,8,8 --threads 1 --resize pad --channels bgr {PIXELS} {LIMITS}",
    ],
)
def test_quantize(use, options):
    use(
        f"quantize model.onnx --calibration batch.npy -o new.tflite {options}",
        "path bytes samples inputs outputs layers",
    )
    use("check new.tflite")


def test_eval_and_diff(use):
    common = f"--limit 3 --shape 1,3,8,8 --threads 1 --fp16 --resize crop --channels rgb {PIXELS} {LIMITS}"
    labels = "--labels classes.npy --labels labels.txt"
    use(
        f"eval model.onnx --data batch.npy {labels} --top-k 2 --backend reference {common}",
        "samples top_1 k top_k classes confusion",
    )
    use(f"diff model.onnx --data batch.npy --backend reference,cpu {common}", "samples identical first worst layers")
    use("diff model.onnx quantized.tflite --input batch.npy")
