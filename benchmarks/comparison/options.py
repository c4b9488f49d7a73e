"""The command line."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

from .workspace import ROOT, Workspace

CORES = ["a53", "a55", "a76", "v2"]
TYPES = ["f32", "int8", "f16"]


@dataclass(frozen=True)
class Options:
    workspace: Workspace
    only: re.Pattern[str]
    cores: list[str] | None
    types: list[str]
    models: list[str] | None
    threads: list[int] | None
    rounds: int
    jobs: int
    seed: int
    draws: int


def regular_expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options(description: str, sections: list[str]) -> tuple[list[str], Options]:
    """The sections to run, and their settings."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(sections)} (default: all)")
    add("--only", type=regular_expression, default="", metavar="REGEX", help="searched for in LAYER/TYPE or MODEL")
    add("--core", nargs="+", choices=CORES, help="modelled cores")
    add("--type", nargs="+", choices=TYPES, default=TYPES, help="types of the layers")
    add("--model", nargs="+", help="files with a .npz beside them, or the beginnings of recorded models' names")
    add("--threads", nargs="+", type=positive, metavar="N", help="(default: 1 and 2 for host, otherwise 1)")
    add("--rounds", type=positive, default=15, metavar="N", help="of interleaved timing (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="of the layers of cliffs (default: %(default)s)")
    add("--draws", type=positive, default=3, metavar="N", help="of each operator in cliffs (default: %(default)s)")
    add("--jobs", type=positive, default=2, metavar="N", help="emulators at once (default: %(default)s)")
    add("--build-dir", type=Path, default=ROOT / "build", metavar="DIR", help="holds a folder for each preset")
    add("--no-build", action="store_true", help="use Trefoil's programs as they are")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in sections]:
        parser.error(f"no such section: {', '.join(unknown)}")
    return args.sections or sections, Options(
        workspace=Workspace(args.build_dir.resolve(), builds=not args.no_build),
        only=args.only,
        cores=args.core,
        types=args.type,
        models=args.model,
        threads=args.threads,
        rounds=args.rounds,
        jobs=args.jobs,
        seed=args.seed,
        draws=args.draws,
    )
