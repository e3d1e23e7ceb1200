#!/usr/bin/python3
"""Sets measured GFLOP/s beside those of kernels that count their own work.

Usage: accuracy.py [COMPILER FLAG...]
"""

import sys
import tempfile
from pathlib import Path

from profiling import PROGRAMS, build, hottest_loop, run

SECONDS = 3
LONG = [("triad", 8000000), ("sparse", 8000000), ("stencil", 2500), ("product", 1000)]
SHORT = [("triad", 2000000), ("triad", 450000), ("sparse", 1400000), ("sparse", 300000),
         ("stencil", 1400), ("stencil", 700), ("product", 500), ("product", 200),
         ("naive_product", 200), ("branch", 4000000), ("branch", 150000)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compiler = sys.argv[1:] or ["gcc", "-O3", "-march=native"]
        program = build(folder, *compiler, "-g", "-fopenmp", PROGRAMS / "known_rates.c")
        print("kernel            size threads  pass (ms)  true GFLOP/s  error")
        cases = [(case, threads) for case in LONG for threads in (1, 2)]
        for (kernel, size), threads in cases + [(case, 1) for case in SHORT]:
            output = run(folder, "agent", "--", program, kernel, size, SECONDS, threads=threads)
            truth, pass_s = map(float, output.split())
            gflops = hottest_loop(folder)["gflops"]
            error = "no rate" if gflops is None else f"{gflops / truth - 1:+.1%}"
            print(f"{kernel:14}{size:8}{threads:8}{1e3 * pass_s:11.2f}{truth:14.2f}  {error}",
                  flush=True)


if __name__ == "__main__":
    main()
