"""What a user does with Trefoil, in folders outside the checkout."""

import subprocess

import pytest
from paths import FASHION, FLOAT_MODEL, ROOT

SHARED = ROOT.parent / "shared"
API_SAMPLE = SHARED / "api_sample.cpp"
CLASSIFY = ROOT / "examples/classify.c"
PROGRAMS = [path for path in (CLASSIFY, ROOT / "tests/packages/float_limits.cpp", API_SAMPLE) if path.exists()]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_project(folder, *definitions):
    programs = ";".join(map(str, PROGRAMS))
    call("cmake", "-S", ROOT / "tests/packages/user", "-B", folder, "-GNinja", f"-DPROGRAMS={programs}", *definitions)
    call("cmake", "--build", folder)


def assert_classifies(program, **options):
    assert call(program, FLOAT_MODEL, FASHION / "sneaker.pgm", **options).startswith("class 7 ")


def assert_programs_work(folder):
    assert_classifies(folder / "classify")
    if not SHARED.exists():
        pytest.skip("../shared is missing, so the API sample has not passed")
    assert call(folder / "api_sample", SHARED / "cases/models/hello_world_f32.tflite") == "ok\n"
