import re
from pathlib import Path

import pytest
from paths import INT8_MODEL, SNEAKER


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "Subcommands"),
        (["fly"], "fly"),
        (["run"], "MODEL"),
        (["check", "m", "--backend", "gpu"], "gpu"),
        (["run", "m", "--threads", "0"], "--threads"),
        (["run", "m", "--threads", "many"], "--threads"),
        (["run", "m", "--mean", "grey"], "--mean"),
        (["run", "m", "--tap"], "--tap"),
        (["bench", "m", "--runs", "0"], "--runs"),
        (["bench", "m", "--warmup", "-1"], "--warmup"),
        (["bench", "--profile"], "MODEL"),
    ],
)
def test_wrong_usage_exits_with_2(trefoil, arguments, named):
    done = trefoil(*arguments, status=2)
    assert named in done.stderr
    assert done.stdout == ""


def test_help_and_version_are_results(trefoil):
    assert "--output-dir" in trefoil("run", "--help").stdout
    assert re.fullmatch(r"trefoil \d+\.\d+\.\d+\n", trefoil("--version").stdout)


def test_the_model_may_come_after_the_options(trefoil):
    assert trefoil("run", "--input", SNEAKER, INT8_MODEL).stdout.startswith("output 0")


def test_results_that_cannot_be_written_are_a_failure(trefoil):
    with Path("/dev/full").open("w") as full:
        assert "cannot write" in trefoil("devices", status=1, stdout=full).stderr
