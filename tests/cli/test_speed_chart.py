"""The README's chart shows the figures of the README's table."""

import subprocess
import sys

from paths import ROOT


def test_the_committed_chart_is_current():
    drawn = subprocess.check_output([sys.executable, ROOT / "benchmarks/speed-chart"], text=True)
    assert drawn == (ROOT / "docs/speed.svg").read_text(), "run: benchmarks/speed-chart > docs/speed.svg"
