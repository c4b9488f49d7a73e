import re
from pathlib import Path

import pytest
from paths import INT8_MODEL, SNEAKER

COMMANDS = ["devices", "check", "run", "bench", "tune", "compile", "quantize", "eval", "diff"]
PARSER_NOTATION = re.compile(
    r"\b(TEXT|U?INT|FLOAT|ENUM|BOOLEAN|POSITIVE|NONNEGATIVE|REQUIRED|SUBCOMMAND|Positionals)\b"
    r"|(Needs|Excludes):|[{}]|\w=\d|\.\.\.|Option Group|Could not convert|not in range"
)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([], "Commands"),
        (["fly"], "unknown command 'fly'; expected devices, check, run,"),
        (["run"], "MODEL is required\nRun `trefoil run --help`"),
        (["run", "m", "n"], "unexpected argument 'n'"),
        (["run", "--", "m", "--json"], "unexpected argument '--json'"),
        (["run", "m", "--thread", "2"], "unknown option '--thread'; did you mean --threads?"),
        (["compile", "m", "--out", "a"], "did you mean --output-dir?"),
        (["check", "m", "--backend", "gpu"], "--backend: expected cpu, opencl, auto or reference; got 'gpu'"),
        (["run", "m", "--threads", "0"], "--threads: expected a whole number from 1 to 1024; got '0'"),
        (["run", "m", "--threads", "many"], "--threads: expected a whole number from 1 to 1024; got 'many'"),
        (["run", "m", "--threads", "1", "--threads", "2"], "--threads may be given only once"),
        (["run", "m", "--seed", "-1"], "--seed: expected a whole number of 0 or more"),
        (["run", "m", "--mean", "grey"], "--mean: expected a number; got 'grey'"),
        (["run", "m", "--shape", "1x3"], "--shape: expected whole numbers with commas between them"),
        (["run", "m", "--tap"], "--tap needs a value, as in --tap TENSOR"),
        (["run", "m", "--json=maybe"], "--json takes no value"),
        (["compile", "m", "-o", "a", "--max-ram", "12Q"], "--max-ram: expected a number of bytes"),
        (["bench", "m", "--runs", "0"], "--runs"),
        (["bench", "m", "--warmup", "-1"], "--warmup"),
        (["bench", "--seconds", "0"], "--seconds: expected a number above 0"),
        (["bench", "--compare", "a"], "expected --compare FILE FILE"),
        (["bench", "m", "--only", "layers"], "cannot be used with"),
        (["bench", "--profile"], "MODEL"),
    ],
)
def test_wrong_usage_exits_with_2(trefoil, arguments, named):
    done = trefoil(*arguments, status=2)
    assert named in done.stderr
    assert not PARSER_NOTATION.search(done.stderr)
    assert done.stdout == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_in_plain_words(trefoil, command):
    text = trefoil(command, "--help").stdout
    assert not PARSER_NOTATION.search(text)
    assert f"Usage: trefoil {command} " in text
    assert f"Example: trefoil {command}" in text
    assert max(len(line) for line in text.splitlines()) <= 100


def test_help_gives_choices_defaults_and_what_is_required(trefoil):
    text = " ".join(trefoil("compile", "--help").stdout.split())
    assert "Usage: trefoil compile MODEL --output-dir DIR [options]" in text
    assert "Choose cortex-m0, cortex-m4, cortex-m55 or generic. The default is generic." in text


def test_help_and_version_are_results(trefoil):
    assert "--output-dir" in trefoil("run", "--help").stdout
    assert re.fullmatch(r"trefoil \d+\.\d+\.\d+\n", trefoil("--version").stdout)


def test_the_model_may_come_after_the_options(trefoil):
    assert trefoil("run", "--input", SNEAKER, INT8_MODEL).stdout.startswith("output 0")


def test_results_that_cannot_be_written_are_a_failure(trefoil):
    with Path("/dev/full").open("w") as full:
        assert "cannot write" in trefoil("devices", status=1, stdout=full).stderr
