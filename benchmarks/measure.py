"""Whole-process time and memory, and how results are printed."""

import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

NUTCHPY = str(Path(sys.executable).with_name("nutchpy"))
MB = 1024**2


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # resident, of all processes together

    def __str__(self) -> str:
        return (
            f"{self.seconds:7.2f} s, {self.cpu_seconds:6.1f} s CPU, {self.peak_bytes / MB:5.0f} MB"
        )


def measure(*commands: list[object], output: Path | None = None, allowed=(0,)) -> Usage:
    """Run the commands side by side."""
    before, began, peak = os.times(), time.perf_counter(), 0
    with open(output or os.devnull, "wb") as out:
        started = [subprocess.Popen(list(map(str, command)), stdout=out) for command in commands]
    finished = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.1):
            peak = max(peak, sum(_resident(process.pid) for process in started))

    threading.Thread(target=watch, daemon=True).start()
    statuses = [process.wait() for process in started]
    seconds, after = time.perf_counter() - began, os.times()
    finished.set()
    if set(statuses) - set(allowed):
        raise SystemExit(f"{commands} ended with {statuses}")
    return Usage(seconds, sum(after[2:4]) - sum(before[2:4]), peak)


def nutchpy(folder: Path, *arguments: object, **options) -> Usage:
    return measure([NUTCHPY, *arguments, "--dir", folder, "--quiet"], **options)


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def median(runs: list[Usage]) -> Usage:
    return Usage(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        max(run.peak_bytes for run in runs),
    )


def report(name: str, result: object, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else f"  [{target}: {'met' if met else 'MISSED'}]"
    print(f"  {name:<44} {result}{verdict}", flush=True)


def _resident(pid: int) -> int:
    """A browser's many processes share its code, which counts once."""
    total = browser_code = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            memory = process.memory_info()
            shared = memory.shared if process.name().startswith("chrom") else 0
            total, browser_code = total + memory.rss - shared, max(browser_code, shared)
    return total + browser_code
