"""The tuned kernels that no model file reaches, beside the reference on the board."""

from dataclasses import replace

import pytest
from emulation.cores import CLANG, CORES, GCC
from paths import ROOT


@pytest.mark.parametrize("compiler", [GCC, CLANG])
@pytest.mark.parametrize("name", CORES)
def test_gates_cells_and_add2d_give_the_references_bytes(name, compiler, tmp_path):
    core = replace(CORES[name], compiler=compiler)
    flags = ["-DTREFOIL_FREESTANDING", "-mno-unaligned-access", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    assert core.boot(core.link([core.compile(ROOT / "tests/mcu/kernels.cpp", tmp_path, *flags)], tmp_path)) == 0
