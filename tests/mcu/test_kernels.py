"""The tuned kernels that no model file reaches, beside the reference on the board."""

from dataclasses import replace

import pytest
from emulation.cores import CLANG, CORES, GCC
from paths import ROOT

INSTRUCTION_SETS = {"cortex-m0": "Portable", "cortex-m4": "Dsp", "cortex-m55": "Helium"}


@pytest.mark.parametrize("compiler", [GCC, CLANG])
@pytest.mark.parametrize(("name", "isa"), INSTRUCTION_SETS.items())
def test_gates_cells_and_add2d_give_the_references_bytes(name, isa, compiler, tmp_path):
    core = replace(CORES[name], compiler=compiler)
    flags = ["-DTREFOIL_FREESTANDING", "-mno-unaligned-access", f"-I{ROOT}/include", f"-I{ROOT}/src"]
    flags += [f"-DISA={isa}", f'-DISA_HEADER="micro/kernels/{isa.lower()}.h"', "-Wno-missing-field-initializers"]
    assert core.boot(core.link([core.compile(ROOT / "tests/mcu/kernels.cpp", tmp_path, *flags)], tmp_path)) == 0
