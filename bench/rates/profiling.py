"""Building and profiling programs for the benchmarks of rates and advice."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
BIN = Path(os.environ.get("PERFCTL_PREFIX", ROOT / "build")) / "bin"

Row = dict[str, Any]


def build(folder: Path, *command: object) -> Path:
    """Runs a compiler's command, and returns the program."""
    program = folder / "program"
    subprocess.run([*map(str, command), "-o", str(program)], check=True, cwd=folder)
    return program


def run(folder: Path, *command: object, threads: int = 1) -> str:
    """Runs a command that stores in `folder`, and returns its output."""
    environment = {**os.environ, "PERFCTL_STORE": str(folder / "store"),
                   "OMP_NUM_THREADS": str(threads), "PATH": f"{BIN}:{os.environ['PATH']}"}
    environment.pop("PERFCTL_CONNECTION", None)
    return subprocess.run(list(map(str, command)), env=environment, cwd=folder, check=True,
                          capture_output=True, text=True).stdout


def query(folder: Path, *words: str) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(run(folder, "perfctl", "query", *words, "--format=json"))
    return answer


def hottest_loop(folder: Path) -> Row:
    row: Row = query(folder, "loops", "last")["rows"][0]
    return row
