#!/usr/bin/python3
"""Times kernels before and after following their advice, and shows that the advice then goes."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "rates"))
from profiling import PROGRAMS, build, hottest_loop, query, run  # noqa: E402

TRIES = 5
SECONDS = 0.3
# The kind of advice, its kernel, and the flags before and after.
CASES = [("reduction", "reduction", "-O3 -march=native",
          "-O3 -march=native -DFOLLOWED -fopenmp-simd"),
         ("interchange", "interchange", "-O2", "-O2 -DFOLLOWED"),
         ("division", "division", "-O3 -march=native", "-O3 -march=native -DFOLLOWED"),
         ("call", "call", "-O3", "-O3 -DFOLLOWED"),
         ("narrow_vectors", "polynomial", "-O3", "-O3 -march=native"),
         ("vectorize", "polynomial", "-O2", "-O3")]


def measure(folder: Path, kernel: str, flags: str) -> tuple[float, dict[str, float]]:
    """The best time of a pass, and the share of the loop's time that each advice could save."""
    program = build(folder, "gcc", "-g", *flags.split(), PROGRAMS / "advised.c")
    best_s = min(float(run(folder, program, kernel, SECONDS)) for _ in range(TRIES))
    run(folder, "agent", "--", program, kernel, 1)
    loop = hottest_loop(folder)
    advice = query(folder, "loop", "last", loop["id"])["sections"]["advice"]["rows"]
    return best_s, {row["kind"]: (row["saves_s"] or 0) / loop["excl_wall_s"] for row in advice}


def main() -> None:
    print("advice          given  gone predicted  measured")
    with tempfile.TemporaryDirectory() as name:
        for kind, kernel, before, after in CASES:
            before_s, given = measure(Path(name), kernel, before)
            after_s, left = measure(Path(name), kernel, after)
            predicted = f"{1 / (1 - given[kind]):.1f}" if given.get(kind) else "-"
            print(f"{kind:16}{kind in given!s:7}{kind not in left!s:6}{predicted:>8}"
                  f"{before_s / after_s:10.1f}", flush=True)


if __name__ == "__main__":
    main()
