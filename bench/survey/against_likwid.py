#!/usr/bin/env python3
"""The survey's triad and peak as shares of likwid-bench's best, on the same cores, in turns.

Usage: bench/survey/against_likwid.py [PREFIX]      (needs: scripts/install-packages bench)
"""
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 3
# likwid-bench's kernels, by the survey's name for the same instructions.
SUFFIXES = {"AVX-512": "avx512", "AVX+FMA": "avx", "AVX": "avx", "SSE2": "sse"}


def output(*words: object) -> str:
    return subprocess.run([str(word) for word in words], check=True, capture_output=True,
                          text=True).stdout


def survey(prefix: Path) -> dict:
    with tempfile.TemporaryDirectory() as store:
        output(prefix / "bin/agent", "survey", "--store", store)
        listing = output(prefix / "bin/perfctl", "query", "nodes", "--store", store,
                         "--format=json")
    return json.loads(listing)["rows"][0]


def likwid(kernel: str, size: str, cores: int, iterations: int, label: str) -> float:
    report = output("likwid-bench", "-t", kernel, "-W", f"N:{size}:{cores}", "-i", iterations)
    return float(re.findall(rf"{label}:\s+([\d.]+)", report)[0]) / 1000


def peers(node: dict) -> dict[str, float]:
    cores, suffix = node["measured_cores"], SUFFIXES[node["vectors"]]
    fma = "_fma" if node["vectors"] in ("AVX-512", "AVX+FMA") else ""
    triads = (f"stream_{suffix}{fma}", f"stream_mem_{suffix}")
    return {
        "triad_gbytes_per_s": max(likwid(kernel, f"{max(1024, 64 * cores)}MB", cores, 20, "MByte/s")
                                  for kernel in triads),
        "peak_gflops": likwid(f"peakflops_{suffix}{fma}", f"{16 * cores}kB", cores, 300000,
                              "MFlops/s"),
    }


def main() -> None:
    prefix = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()
    rounds = [(node := survey(prefix), peers(node)) for _ in range(ROUNDS)]
    print(f"{node['cpu_model']}, {node['measured_cores']} cores, {node['vectors']}")
    for key in rounds[0][1]:
        ours, theirs = (statistics.median(pair[side][key] for pair in rounds) for side in (0, 1))
        print(f"{key}: {ours:.1f} against {theirs:.1f}, {100 * ours / theirs:.0f}%")


if __name__ == "__main__":
    main()
