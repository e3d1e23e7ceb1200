#!/usr/bin/python3
"""How often compare's gate and scaling's fit are right on this machine, whose noise decides it.

Run it on a quiet machine, after a build: bench/compare/verdicts.py [PREFIX]
"""
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build").resolve() / "bin"
REPEATS = 3
COMPARISONS = 20
SLOWED_COMPARISONS = 5


def profile(program: Path, name: str, work: list[int], threads: int = 1) -> None:
    settings = {**os.environ, "OMP_NUM_THREADS": str(threads), "OMP_PROC_BIND": "spread"}
    subprocess.run(
        [BIN / "agent", "--name", name, "--", program, *map(str, work)], env=settings, check=True
    )


def query(*words: str) -> tuple[int, list[dict[str, Any]]]:
    result = subprocess.run(
        [BIN / "perfctl", "query", *words, "--format=json"], stdout=subprocess.PIPE, check=False
    )
    return result.returncode, json.loads(result.stdout)["rows"]


def gate(program: Path, name: str, right: int) -> tuple[bool, str]:
    """Whether the gate trips, and the top row, when one loop has `right` units instead of 150."""
    for _ in range(REPEATS):
        profile(program, f"{name}-a", [0, 100, 150])
        profile(program, f"{name}-b", [0, 100, right])
    status, rows = query("compare", f"{name}-a", f"{name}-b", "--fail-if-slower", "5")
    return status == 3, rows[0]["function"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PERFCTL_STORE"] = f"{folder}/store"
        program = Path(folder) / "phases"
        subprocess.run(
            ["gcc", "-O2", "-g", "-fopenmp", ROOT / "tests/programs/phases.c", "-o", program],
            check=True,
        )
        false_alarms = sum(gate(program, f"same{i}", 150)[0] for i in range(COMPARISONS))
        print(f"a build against itself: the gate trips {false_alarms} times in {COMPARISONS}")
        slowed = [gate(program, f"slow{i}", 180) for i in range(SLOWED_COMPARISONS)]
        trips = sum(tripped for tripped, _ in slowed)
        tops = sum(top == "right" for _, top in slowed)
        print(f"one loop 20% slower, of {len(slowed)}: {trips} trip, {tops} have it on top")
        for threads in [1, 2] * REPEATS:
            profile(program, f"t{threads}", [600, 1200, 1200], threads)
        for row in query("scaling", "t1", "t2")[1]:
            if row["function"] in ("[program]", "serial"):
                print(f"a 20% serial share: {row['serial_pct']:.1f}% for {row['function']}")


if __name__ == "__main__":
    main()
