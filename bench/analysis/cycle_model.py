#!/usr/bin/python3
"""Sets the cycle model beside measured time, and beside llvm-mca's simulation.

Times the corpus's single-path loops on this machine, in several builds.
"""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from listing import ROOT, Row, analyze

KERNELS = ROOT / "tests/corpus/kernels.c"
COMMON_FLAGS = ["-g", "-fPIC", "-shared", "-fno-math-errno", "-falign-loops=64"]
SCALAR, VECTOR = "gcc scalar", "gcc vector"
BUILDS = {
    SCALAR: ["gcc", "-O2", "-march=native", "-fno-tree-vectorize"],
    VECTOR: ["gcc", "-O3", "-march=native", "-fopenmp-simd"],
    "gcc baseline": ["gcc", "-O3", "-fopenmp-simd"],
    "clang vector": ["clang", "-O3", "-march=native", "-fopenmp-simd"],
}
SIMULATED_ITERATIONS = 500


@dataclass
class Result:
    """Cycles per source iteration."""

    measured: float
    modelled: float
    simulated: float  # in the steady state, like the measurement
    simulated_whole: float  # with the filling of the pipeline, as llvm-mca prints it
    row: Row


def timed_kernels() -> dict[str, str]:
    """Each kernel that is one loop on cached data, with its element type."""
    found = re.findall(r"expect: (.*)\nKERNEL\((\w+), (\w+)\)", KERNELS.read_text())
    return {name: kind for words, kind, name in found
            if not re.search("untimed|nested|versioned", words)}


def simulate(library: Path, row: Row, iterations: int) -> int:
    """The total cycles."""
    lines = []
    for first, end in row["addresses"]:
        listing = subprocess.check_output(
            ["llvm-objdump-19", "-d", "--no-show-raw-insn", f"--start-address={first}",
             f"--stop-address={end}", str(library)], text=True)
        lines += re.findall(r"^ *[0-9a-f]+:\s+([^<#\n]*)", listing, re.M)
    report = subprocess.check_output(
        ["llvm-mca-19", "-mcpu=native", "--json", f"--iterations={iterations}",
         "--all-views=false", "--summary-view"], input="\n".join(lines), text=True)
    cycles: int = json.loads(report)["CodeRegions"][0]["SummaryView"]["TotalCycles"]
    return cycles


def measure(timer: Path, library: Path, kernels: dict[str, str]) -> dict[str, float]:
    command = [str(timer), str(library), *(f"{name}:{kind}" for name, kind in kernels.items())]
    lines = subprocess.check_output(command, text=True).splitlines()
    return {name: float(cycles) for name, cycles in map(str.split, lines)}


def run_build(command: list[str], timer: Path, library: Path) -> dict[str, Result]:
    subprocess.run([*command, *COMMON_FLAGS, str(KERNELS), "-o", str(library)], check=True)
    rows = analyze(library)
    results = {}
    for name, measured in measure(timer, library, timed_kernels()).items():
        row = max((row for row in rows if row["function"] == name),
                  key=lambda row: row["bytes"])
        if row["paths"] == 1 and row["source_iterations"]:
            iterations = row["source_iterations"]
            once, twice = (simulate(library, row, times * SIMULATED_ITERATIONS)
                           / (SIMULATED_ITERATIONS * iterations) for times in (1, 2))
            results[name] = Result(measured, row["cycles"] / iterations, twice - once, once, row)
    return results


def error_pct(estimate: float, truth: float) -> float:
    return 100 * abs(estimate - truth) / truth


def print_errors(title: str, results: list[Result]) -> None:
    ours = [error_pct(result.modelled, result.measured) for result in results]
    theirs = [error_pct(result.simulated, result.measured) for result in results]
    whole = [error_pct(result.simulated_whole, result.measured) for result in results]
    print(f"{title}: median error over {len(results)} loops: model {median(ours):.1f}%, "
          f"llvm-mca {median(theirs):.1f}% ({median(whole):.1f}% with start-up); "
          "off by more than 25%: "
          f"{sum(error > 25 for error in ours)} and {sum(error > 25 for error in theirs)}")


def print_speedups(scalar: dict[str, Result], vector: dict[str, Result]) -> None:
    print("\nSpeedup of the vector build over the scalar one, where it is wholly packed")
    print(f"{'kernel':20}{'predicted':>10}{'measured':>10}")
    errors = []
    for name, before in scalar.items():
        if name in vector and vector[name].row["vec_ratio_pct"] == 100:
            predicted = before.row["speedup_full_vec"]
            measured = before.measured / vector[name].measured
            errors.append(error_pct(predicted, measured))
            print(f"{name:20}{predicted:10.2f}{measured:10.2f}")
    print(f"Median error over {len(errors)} kernels: {median(errors):.1f}%")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        timer = Path(folder) / "time_kernels"
        subprocess.run(["gcc", "-O2", "-rdynamic", f"-I{ROOT}", "-o", str(timer),
                        str(Path(__file__).with_name("time_kernels.c"))], check=True)
        builds = {title: run_build(command, timer, Path(folder) / "kernels.so")
                  for title, command in BUILDS.items()}
    print(f"{'cycles per source iteration':35}{'measured':>9}{'model':>9}{'llvm-mca':>9}")
    for title, results in builds.items():
        for name, result in results.items():
            print(f"{title:15}{name:20}{result.measured:9.3f}{result.modelled:9.3f}"
                  f"{result.simulated:9.3f}  {result.row['bottleneck']}")
    print()
    for title, results in builds.items():
        print_errors(title, list(results.values()))
    print_errors("All", [result for results in builds.values() for result in results.values()])
    print_speedups(builds[SCALAR], builds[VECTOR])


if __name__ == "__main__":
    main()
