#!/usr/bin/python3
"""How much floating-point loop time gets a rate: in hypre, LAMMPS and the corpus.

Usage: coverage.py [hypre] [lammps] [corpus]
"""

import re
import sys
import tempfile
from pathlib import Path

from profiling import PROGRAMS, ROOT, Row, build, query, run

CORPUS = ROOT / "tests/corpus/kernels.c"
LENGTHS = (4000000, 400000)
SECONDS = 1.5
# A call of these covers the length more than once.
PASSES = {"matrix_vector": 2}
ARITHMETIC = re.compile(r"v?(add|sub|mul|div|sqrt|fn?m(add|sub)\d*)[sp][sd] |f(add|sub|mul|div|m)")


def does_arithmetic(folder: Path, loop: Row) -> bool:
    assembly = query(folder, "loop", "last", loop["id"])["sections"].get("assembly", {"rows": []})
    return any(ARITHMETIC.match(row["text"]) for row in assembly["rows"])


def application(folder: Path, name: str, *command: object) -> None:
    run(folder, "agent", "--", *command)
    loops = [loop for loop in query(folder, "loops", "last")["rows"]
             if loop["excl_pct"] > 0 and does_arithmetic(folder, loop)]
    rated = sum(loop["excl_pct"] for loop in loops if loop["gflops"] is not None)
    total = sum(loop["excl_pct"] for loop in loops)
    print(f"{name}: {rated / total:.0%} of the time in floating-point loops has a rate", flush=True)


def corpus(folder: Path) -> None:
    kernels = [(name, kind, int(flops)) for flops, rest, kind, name in re.findall(
        r"flops=([1-9]\d*)(.*)\*/\nKERNEL\((\w+), (\w+)\)", CORPUS.read_text())
        if "untimed" not in rest]
    library = build(folder, "gcc", "-g", "-O3", "-march=native", "-fopenmp-simd",
                    "-fno-math-errno", "-shared", "-fPIC", CORPUS).rename(folder / "kernels.so")
    program = build(folder, "gcc", "-O2", "-rdynamic", f"-I{ROOT}",
                    ROOT / "bench/rates/repeat_kernel.c")
    for length in LENGTHS:
        errors = {}
        for name, kind, flops in kernels:
            output = run(folder, "agent", "--", program, library, name, kind, length, SECONDS)
            truth = float(output) * flops * PASSES.get(name, 1)
            loop = next(row for row in query(folder, "loops", "last")["rows"]
                        if row["module"] == library.name)
            if loop["gflops"] is not None:
                errors[name] = loop["gflops"] / truth - 1
        worst = sorted(errors, key=lambda name: -abs(errors[name]))[:3]
        print(f"corpus, {length} elements: {len(errors)} of {len(kernels)} kernels have a rate;",
              "largest errors:", ", ".join(f"{name} {errors[name]:+.1%}" for name in worst))
        print("  without:", *(name for name, _, _ in kernels if name not in errors), flush=True)


def main() -> None:
    wanted = sys.argv[1:] or ["hypre", "lammps", "corpus"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "hypre" in wanted:
            program = build(folder, "mpicc", "-O2", "-I/usr/include/hypre",
                            PROGRAMS / "hypre_solve.c", "-lHYPRE")
            application(folder, "hypre", program, 60, 12)
        if "lammps" in wanted:
            application(folder, "LAMMPS", "lmp", "-in", PROGRAMS / "argon.lammps", "-log", "none")
        if "corpus" in wanted:
            corpus(folder)


if __name__ == "__main__":
    main()
