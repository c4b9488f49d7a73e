"""Drives the processes that run whole models: model_worker.cpp for Trefoil, and peer_worker.py for its peers.

Given MODEL THREADS and a .npy file for each input, a worker loads the model and runs it once. Then it reads a request
from each line of stdin, and answers with a line of numbers:

    startup    the milliseconds and the KiB of peak resident memory that the first result took
    time MS    the milliseconds of each run in a turn of MS, which follows an untimed run
    region     has no answer: one run in an armcost region
"""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Collection, Hashable, Mapping
from contextlib import ExitStack
from statistics import median
from typing import Self, TypeVar

from .workspace import Command, MeasurementError

WARM_UP_TURNS = 5
TURN_MS = 40
# After another worker's turn, some megabytes take up to ten runs to come back into the last-level cache, and those runs
# are several times as slow. A short turn grows to this many runs, so that its median is not among them.
RUNS_IN_TURN = 100

Key = TypeVar("Key", bound=Hashable)


class Worker:
    """Is stopped between requests, so that its threads cannot spin during another worker's turn."""

    def __init__(self, command: Command) -> None:
        self._command = command

    def __enter__(self) -> Self:
        self._diagnostics = tempfile.TemporaryFile("w+", errors="replace")
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._diagnostics,
            bufsize=0,
            # numpy's BLAS would otherwise start threads that spin while a peer loads.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"},
        )
        return self

    def __exit__(self, *_: object) -> None:
        with self._diagnostics, self._process:
            self._process.kill()

    def ask(self, request: str) -> list[float]:
        process = self._process
        assert process.stdin
        assert process.stdout
        process.send_signal(signal.SIGCONT)
        try:
            process.stdin.write(f"{request}\n".encode())
            answer = process.stdout.readline()
        except BrokenPipeError:
            answer = b""
        if not answer:
            status = process.wait()
            self._diagnostics.seek(0)
            command = shlex.join(map(str, self._command))
            raise MeasurementError(f"{command} ended with {status}\n{self._diagnostics.read()}")
        os.kill(process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return [float(word) for word in answer.split()]


def ask_fresh_worker(command: Command, request: str) -> list[float]:
    with Worker(command) as worker:
        return worker.ask(request)


def interleaved_medians(
    commands: Mapping[Key, Command], rounds: int, may_refuse: Collection[Key] = (), turn_ms: int = TURN_MS
) -> dict[Key, float]:
    """Milliseconds per run. Short turns spread any drift in the machine's speed over all the workers.

    A worker in `may_refuse` that fails to start is left out of the result.
    """
    with ExitStack() as stack:
        workers, slowest = {}, 0.0
        for key, command in commands.items():
            workers[key] = stack.enter_context(Worker(command))
            try:
                slowest = max(slowest, median(workers[key].ask(f"time {WARM_UP_TURNS * turn_ms}")))
            except MeasurementError:
                if key not in may_refuse:
                    raise
                del workers[key]
        turn_ms = max(turn_ms, min(round(RUNS_IN_TURN * slowest), TURN_MS))
        turns: dict[Key, list[float]] = {key: [] for key in workers}
        order = list(workers)
        for _ in range(rounds):
            for key in order:
                turns[key].append(median(workers[key].ask(f"time {turn_ms}")))
            order.reverse()
    return {key: median(times) for key, times in turns.items()}
