#!/usr/bin/python3
"""Compares `agent analyze` with MAQAO's reading of the same binary, which is never run.

Usage: maqao_agreement.py BINARY CQA_FOLDER CPU
CQA_FOLDER is a MAQAO ONE View report's static_data/cqa, and CPU is the build's -march.
"""

import csv
import sys
from pathlib import Path

from listing import Row, analyze

TOLERANCE_POINTS = 10
STRIDES = ["stride_0", "stride_1", "stride_n", "stride_unknown", "stride_indirect"]


def single_path_loops(folder: Path, cpu: str) -> list[dict[str, str]]:
    """A report's folder can keep files from an earlier build, which its flags give away."""
    loops = {}
    for path in sorted(folder.glob("*.csv")):
        with path.open() as file:
            for loop in csv.DictReader(file, delimiter=";"):
                if loop.get("nb paths") == "1" and loop["packed ratio all"] not in ("NA", ""):
                    loops[int(loop["addr"], 16)] = loop
    current = [loop for _, loop in sorted(loops.items()) if f"-march={cpu}" in loop["comp_str"]]
    print(f"Left out: {len(loops) - len(current)} loops of a build without -march={cpu}")
    return current


def holding(rows: list[Row], address: int) -> Row | None:
    return next((row for row in rows
                 if any(first <= address < end for first, end in row["addresses"])), None)


def main(binary: str, folder: str, cpu: str) -> None:
    rows = analyze(Path(binary), "--cpu", cpu)
    loops = single_path_loops(Path(folder), cpu)
    agreeing, our_unknown, their_unknown = 0, 0.0, 0.0
    print("address  source                  ratio: ours MAQAO  length: ours MAQAO  strides")
    for theirs in loops:
        ours = holding(rows, int(theirs["addr"], 16))
        if not ours:
            print(f"{theirs['addr']:8} is in none of our loops  DIFFERS")
            continue
        pairs = [(ours["vec_ratio_pct"] or 0, float(theirs["packed ratio all"])),
                 (ours["vec_length_pct"] or 0, float(theirs["vec eff ratio all"]))]
        agrees = all(abs(a - b) <= TOLERANCE_POINTS for a, b in pairs)
        agreeing += agrees
        strides = "holds loops"
        if ours["stride_unknown"] is not None:
            our_unknown += ours["stride_unknown"]
            their_unknown += float(theirs["stride_unknown"])
            strides = " against ".join("/".join(f"{float(side[key]):g}" for key in STRIDES)
                                       for side in (ours, theirs))
        figures = "".join(f"{a:13.1f}{b:6.1f}" for a, b in pairs)
        print(f"{theirs['addr']:8} {ours['location']:22}{figures}  {strides}"
              f"{'' if agrees else '  DIFFERS'}")
    print(f"\n{agreeing} of {len(loops)} single-path loops agree within {TOLERANCE_POINTS} points "
          f"({100 * agreeing / len(loops):.0f}%)")
    print(f"Unknown strides in innermost loops: {our_unknown:g} against {their_unknown:g}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
