"""Modelled cycles of whole models on Cortex-A, against the AArch64 wheel of LiteRT or ONNX Runtime."""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from . import armcost, models, peers
from .markdown import SUMMARY_COLUMNS, print_heading, print_table, summary_cells
from .options import Options
from .workspace import Command, Workspace, progress

MULTIPLY_ACCUMULATE = re.compile(r"(su|us|[su])(dot|mmla|mlal2?)|fmla")


def run_once(core: str, worker: Command, case: models.Case, settings: Command | None = None) -> armcost.Region:
    (region,) = armcost.measure(core, [*worker, *case.arguments(1)], settings, stdin="region\n")
    return region


def peer_record(workspace: Workspace, core: str, case: models.Case) -> Path:
    """Where the peer's figures are kept. They depend only on what the name is made from."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [case.model, *case.inputs, *armcost.SOURCES]))
    version = peers.version_of(workspace, peers.native_to(case.model))
    return workspace.peers / f"cycles/{case.model.name}-{version}-{core}-{digest.hexdigest()[:12]}.json"


def peer_region(workspace: Workspace, peer: peers.ArmPeer, core: str, case: models.Case) -> armcost.Region:
    record = peer_record(workspace, core, case)
    if not record.exists():
        progress(f"running the peer on {case.model.name} as {core}")
        region = run_once(core, peer.worker, case, peer.armcost_settings)
        record.parent.mkdir(exist_ok=True)
        record.write_text(json.dumps(asdict(region)))
    return armcost.Region(**json.loads(record.read_text()))


def main_multiply(region: armcost.Region) -> str:
    """Shows up a library that has misread the core and fallen back to generic kernels."""
    name = max(filter(MULTIPLY_ACCUMULATE.fullmatch, region.mix), key=region.mix.__getitem__, default=None)
    return f"{name} {region.mix[name] / region.instructions:.0%}" if name else "none"


def report(options: Options) -> None:
    workspace = options.workspace
    cases = models.select(options, models.REPRESENTATIVE)
    cores = options.cores or ["a55", "a76"]
    trefoil = workspace.program("aarch64", "model_worker")
    rivals = {name: peers.on_aarch64(workspace, name) for name in {peers.native_to(case.model) for case in cases}}

    def both(job: tuple[str, models.Case]) -> tuple[armcost.Region, armcost.Region]:
        core, case = job
        return run_once(core, [trefoil], case), peer_region(workspace, rivals[peers.native_to(case.model)], core, case)

    jobs = [(core, case) for case in cases for core in cores]
    with ThreadPoolExecutor(options.jobs) as pool:
        regions = list(pool.map(both, jobs))

    rows = []
    ratios: dict[str, dict[str, float]] = {core: {} for core in cores}
    for (core, case), (ours, theirs) in zip(jobs, regions, strict=True):
        ratio = ratios[core][case.model.stem] = ours.cycles / theirs.cycles
        cycles = [f"{ours.cycles:,}", f"{theirs.cycles:,}", f"{ratio:.2f}"]
        rows.append([case.model.stem, core, *cycles, main_multiply(ours), main_multiply(theirs)])
    versions = " or ".join(f"{name} {peers.version_of(workspace, name)}" for name in sorted(rivals))
    print_heading(
        "Whole models on Cortex-A, in modelled cycles",
        f"One warmed-up run on one thread, modelled by armcost, against {versions}. A ratio under 1 favours Trefoil. "
        "The mix is the commonest multiply-accumulate, and its share of the instructions.",
    )
    print_table(["Model", "Core", "Trefoil>", "Peer>", "Ratio>", "Trefoil's mix", "Peer's mix"], rows)
    print_table(["Core", *SUMMARY_COLUMNS], [[core, *summary_cells(ratios[core])] for core in cores])
