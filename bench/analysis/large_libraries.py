#!/usr/bin/python3
"""The CPU time of `agent analyze` against the size of the code, and against `objdump -d`.

Usage: large_libraries.py [BINARY...]
"""

import csv
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO

from listing import ANALYZE

FOLDER = Path("/usr/lib/x86_64-linux-gnu")
LIBRARIES = ["libm.so.6", "libc.so.6", "libHYPRE.so", "liblammps.so.0", "libLLVM.so.19.1"]


def code_megabytes(binary: Path) -> float:
    sizes = subprocess.check_output(["size", "-A", str(binary)], text=True)
    return sum(int(size) for size in re.findall(r"^\.text\s+(\d+)", sizes, re.M)) / 1e6


def run(command: list[str], output: IO[str] | int) -> tuple[float, float]:
    """Its CPU seconds, its children's included, and its peak memory in MB."""
    process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed with status {status}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main(binaries: list[Path]) -> None:
    print(f"{'binary':20}{'code MB':>8}{'loops':>8}{'CPU s':>8}{'s/MB':>7}{'/objdump':>9}{'MB':>7}")
    for binary in binaries:
        with tempfile.TemporaryFile("w+") as table:
            seconds, memory = run([str(ANALYZE), str(binary), "--format", "csv", "--columns",
                                   "id,cycles"], table)
            table.seek(0)
            loops = sum(1 for _ in csv.DictReader(table))
        peer_seconds, _ = run(["objdump", "-d", str(binary)], subprocess.DEVNULL)
        size = code_megabytes(binary)
        print(f"{binary.name:20}{size:8.1f}{loops:8}{seconds:8.2f}{seconds / size:7.2f}"
              f"{seconds / peer_seconds:9.2f}{memory:7.0f}", flush=True)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [FOLDER / name for name in LIBRARIES])
