"""Modelled cycles of whole models on Cortex-A, against LiteRT's AArch64 wheel."""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from . import armcost, litert, models
from .markdown import print_heading, print_table
from .options import Options
from .workspace import Command, Workspace, progress

MULTIPLY_ACCUMULATE = re.compile(r"(su|us|[su])(dot|mmla|mlal2?)|fmla")


def run_once(core: str, worker: Command, model: Path, settings: Command | None = None) -> armcost.Region:
    (region,) = armcost.measure(core, [*worker, model, "1"], settings, stdin="region\n")
    return region


def peer_record(workspace: Workspace, version: str, core: str, model: Path) -> Path:
    """Where LiteRT's figures are kept. They depend only on what the name is made from."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [model, litert.WORKER, *armcost.SOURCES]))
    return workspace.peers / f"cycles/litert-{version}-{model.stem}-{core}-{digest.hexdigest()[:12]}.json"


def record_peer(peer: litert.ArmLiteRT, core: str, model: Path, record: Path) -> None:
    progress(f"running LiteRT on {model.stem} as {core}")
    region = run_once(core, peer.worker, model, peer.armcost_settings)
    record.parent.mkdir(exist_ok=True)
    record.write_text(json.dumps(asdict(region)))


def main_multiply(region: armcost.Region) -> str:
    """Shows up a library that has misread the core and fallen back to generic kernels."""
    name = max(filter(MULTIPLY_ACCUMULATE.fullmatch, region.mix), key=region.mix.__getitem__, default=None)
    return f"{name} {region.mix[name] / region.instructions:.0%}" if name else "none"


def report(options: Options) -> None:
    workspace = options.workspace
    paths = models.select(options, models.REPRESENTATIVE)
    cases = [(core, path) for path in paths for core in options.cores or ["a55", "a76"]]
    trefoil = workspace.program("aarch64", "model_worker")
    version = litert.on_host(workspace).version
    records = {case: peer_record(workspace, version, *case) for case in cases}

    with ThreadPoolExecutor(options.jobs) as pool:
        if missing := [case for case in cases if not records[case].exists()]:
            peer = litert.on_aarch64(workspace)
            list(pool.map(lambda case: record_peer(peer, case[0], case[1], records[case]), missing))
        regions = list(pool.map(lambda case: run_once(case[0], [trefoil], case[1]), cases))

    rows = []
    for (core, path), ours in zip(cases, regions, strict=True):
        theirs = armcost.Region(**json.loads(records[core, path].read_text()))
        cycles = [f"{ours.cycles:,}", f"{theirs.cycles:,}", f"{ours.cycles / theirs.cycles:.2f}"]
        rows.append([path.stem, core, *cycles, main_multiply(ours), main_multiply(theirs)])
    print_heading(
        "Whole models on Cortex-A, in modelled cycles",
        f"One warmed-up run on one thread, modelled by armcost, against LiteRT {version} with XNNPACK. A ratio under 1 "
        "favours Trefoil. The mix is the commonest multiply-accumulate, and its share of the instructions.",
    )
    print_table(["Model", "Core", "Trefoil>", "LiteRT>", "Ratio>", "Trefoil's mix", "LiteRT's mix"], rows)
