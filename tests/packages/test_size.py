"""What Trefoil adds to an app on AArch64."""

from paths import ROOT
from users import call

BUILD = ROOT / "build/aarch64"
COMPILER = ["aarch64-linux-gnu-g++", "-O2", "-static", "-Wl,--gc-sections", f"-I{ROOT}/include"]


def test_the_whole_shared_library(tmp_path):
    call("aarch64-linux-gnu-strip", BUILD / "libtrefoil.so", "-o", tmp_path / "stripped.so")
    assert (tmp_path / "stripped.so").stat().st_size <= 3_500_000


def test_a_static_program_with_one_function(tmp_path):
    def code_and_data(option, prints):
        source, program = ROOT / "tests/packages/prelu_only.cpp", tmp_path / "program"
        call(*COMPILER, source, option, "-o", program)
        assert call("qemu-aarch64", program) == prints
        # The file itself grows in steps of 64 KB, to which its segments are aligned.
        return sum(map(int, call("aarch64-linux-gnu-size", program).splitlines()[1].split()[:2]))

    assert code_and_data(BUILD / "libtrefoil.a", "-2\n") - code_and_data("-DBASELINE", "-8\n") <= 150_000
