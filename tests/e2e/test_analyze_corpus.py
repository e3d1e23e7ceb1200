"""`agent analyze` on the corpus, for each compiler, optimization level and instruction set.

Each kernel's comment gives what its source implies for every copy of its innermost loop:

strides    its streams of stride 1, n, unknown and indirect
flops      operations per source iteration
traits     exactly the traits that do not depend on the compiler's choices
packing    `whole`: all packed or all scalar; `never`: scalar. Whether it was vectorized is the
           compiler's choice, and its own report is the truth
element    bits, if not 64
nested     it lies in another loop
versioned  a further copy may assume that a run-time stride is 1
jammed     two iterations of the outer loop may be fused, which adds a stream
sums_lanes the compiler may add a loop of its own, to sum a vector's lanes
"""

import json
import re
import shutil
import subprocess

import pytest

from harness import PREFIX, ROOT

CORPUS = ROOT / "tests/corpus"
ANALYZE = PREFIX / "libexec/perfctl/perfctl-analyze"
CHOSEN_BY_COMPILER = {"narrow_vectors", "gather", "masked"}
MOVING_STRIDES = ["stride_1", "stride_n", "stride_unknown", "stride_indirect"]

# Flags, the CPU to judge for, its vector width, and the widest vector that the flags allow.
TARGETS = {
    "sse": (["-march=x86-64"], "skylake-avx512", 512, 128),
    "avx2": (["-march=haswell"], "znver3", 256, 256),
    "avx512": (["-march=skylake-avx512", "-mprefer-vector-width=512"], "skylake-avx512", 512, 512),
    "neon": (["-march=armv8.2-a"], "neoverse-n1", 128, 128),
    "sve": (["-march=armv8.2-a+sve"], "a64fx", 512, 512),
}


def read_kernels(source):
    """Each kernel's expectations, with the lines that it spans."""
    text = source.read_text()
    pattern = r"expect: ([^*\n]*).*\n.*?(?:KERNEL\(\w+, |subroutine |function )(\w+)"
    kernels = {}
    for match in re.finditer(pattern, text):
        expected = dict(word.partition("=")[::2] for word in match[1].split())
        end = re.compile(r"^}|end subroutine|end function", re.M).search(text, match.end()).end()
        expected["lines"] = range(text.count("\n", 0, match.end()) + 1,
                                  text.count("\n", 0, end) + 2)
        kernels[match[2]] = expected
    return kernels


def build(compiler, level, target, source, folder):
    """The library, and the lines of the loops that the compiler says it vectorized."""
    command = [compiler]
    if target in ("neon", "sve"):
        if not shutil.which("aarch64-linux-gnu-gfortran"):
            pytest.skip("the AArch64 cross compilers are not installed")
        command = (["clang", "--target=aarch64-linux-gnu"] if compiler == "clang"
                   else [f"aarch64-linux-gnu-{compiler}"])
    report = "-Rpass=loop-vectorize" if compiler == "clang" else "-fopt-info-vec-optimized"
    command += [level, "-g", "-fPIC", "-shared", "-fopenmp-simd", "-fno-math-errno", report]
    done = subprocess.run([*command, *TARGETS[target][0], source, "-o", "kernels.so"], cwd=folder,
                          check=True, capture_output=True, text=True)
    remarks = re.findall(r":(\d+):\d+: .*(?:loop vectorized|vectorized loop)", done.stderr)
    return folder / "kernels.so", {int(line) for line in remarks}


def analyze(library, cpu):
    done = subprocess.run([ANALYZE, library, "--cpu", cpu, "--format", "json"], check=True,
                          capture_output=True, text=True)
    return json.loads(done.stdout)["rows"]


def stride_faults(row, expected):
    strides = [row[key] for key in MOVING_STRIDES]
    unit, fixed, unknown, indirect = (int(count) for count in expected["strides"].split("/"))
    traits = set((row["traits"] or "").split()) - CHOSEN_BY_COMPILER
    wanted = set(filter(None, expected.get("traits", "").split(",")))
    flops = int(expected["flops"])
    if "versioned" in expected and strides == [unit + fixed, 0, unknown, indirect]:
        wanted.discard("long_stride")
    elif "jammed" in expected and strides == [unit + 1, fixed, unknown, indirect]:
        flops *= 2
    elif strides != [unit, fixed, unknown, indirect]:
        yield f"strides {strides}"
    if traits != wanted:
        yield f"traits {traits}"
    if row["source_iterations"] and row["flops"] != flops * row["source_iterations"]:
        yield f"{row['flops']} operations in {row['source_iterations']} iterations"


def packing_faults(row, expected, target):
    _, _, cpu_bits, widest_bits = TARGETS[target]
    ratio, bits = row["vec_ratio_pct"], (row["vec_length_pct"] or 0) * cpu_bits / 100
    if ratio not in {"whole": (0, 100), "never": (0,)}.get(expected.get("packing"), (ratio,)):
        yield f"ratio {ratio}"
    if "packing" in expected and ratio == 0 and bits != int(expected.get("element", 64)):
        yield f"scalars of {bits} bits"
    if ratio is None or bits > widest_bits:
        yield f"vectors of {bits} bits"


def is_compilers_own(row, expected):
    """A loop that sums lanes, or a copy of an outer loop for when the inner one is empty."""
    if "sums_lanes" in expected:
        return row["bytes"] == 8
    return "nested" in expected and row["bytes"] == 0


def kernel_faults(rows, expected, target, vectorized_lines):
    inner = [row for row in rows
             if row["level"] in ("single", "innermost") and not is_compilers_own(row, expected)]
    if not inner or ("nested" in expected) != any(row["level"] == "innermost" for row in inner):
        yield f"levels {[row['level'] for row in rows]}"
    for row in inner:
        yield from stride_faults(row, expected)
        yield from packing_faults(row, expected, target)
        if not {row["line_first"], row["line_last"]} <= set(expected["lines"]):
            yield f"lines {row['location']}"
        if (row["cycles"] is None) != (expected.get("traits") == "call"):
            yield f"cycles {row['cycles']}"
    if expected.get("packing") == "whole":
        is_vectorized = bool(vectorized_lines.intersection(expected["lines"]))
        if is_vectorized != any(row["vec_ratio_pct"] == 100 for row in inner):
            yield f"the compiler says vectorized: {is_vectorized}"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("level", ["-O2", "-O3"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "gfortran"])
def test_corpus(compiler, level, target, tmp_path):
    source = CORPUS / ("kernels.f90" if compiler == "gfortran" else "kernels.c")
    kernels = read_kernels(source)
    assert len(kernels) == source.read_text().count("expect: ")
    library, vectorized_lines = build(compiler, level, target, source, tmp_path)
    rows = analyze(library, TARGETS[target][1])
    faults = []
    for name, expected in kernels.items():
        own = [row for row in rows if row["function"].split("::")[-1] == name]
        faults += [f"{name}: {fault}"
                   for fault in kernel_faults(own, expected, target, vectorized_lines)]
    assert not faults, "; ".join(faults)


def figures(row, *keys):
    return [round(row[key], 2) for key in keys]


def test_scalar_sparse_dot_product_reads_like_maqaos(tmp_path):
    library, _ = build("gcc", "-O2", "avx512", CORPUS / "kernels.c", tmp_path)
    (row,) = (row for row in analyze(library, "skylake-avx512") if row["function"] == "sparse_dot")
    assert figures(row, "vec_ratio_pct", "vec_length_pct") == [0, 12.5]
    assert figures(row, "stride_0", *MOVING_STRIDES) == [0, 2, 0, 0, 1]
    assert figures(row, "access_efficiency_pct") == [66.67]
    assert figures(row, "cycles", "speedup_no_scalar_int", "speedup_full_vec") == [4, 1, 8]
    assert row["bottleneck"] == "dependency"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_full_width_axpy_has_nothing_to_gain(compiler, tmp_path):
    library, _ = build(compiler, "-O3", "avx512", CORPUS / "kernels.c", tmp_path)
    rows = [row for row in analyze(library, "skylake-avx512") if row["function"] == "axpy"]
    main = max(rows, key=lambda row: row["source_iterations"])
    assert figures(main, "vec_ratio_pct", "vec_length_pct") == [100, 100]
    assert figures(main, "stride_0", *MOVING_STRIDES) == [0, 2, 0, 0, 0]
    assert figures(main, "speedup_no_scalar_int", "speedup_fp_vec", "speedup_full_vec") == [1] * 3
    others = [row["part"] for row in rows if row is not main]
    if compiler == "clang":  # gcc finishes in straight-line code
        assert main["part"] == "main" and set(others) == {"remainder"}
