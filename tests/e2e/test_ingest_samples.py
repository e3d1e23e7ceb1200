"""Other tools' real output, against the values that its list and its own text give."""
import csv
import json
import re

import pytest
from pytest import approx

from harness import SAMPLES

pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"no sample reports in {SAMPLES}")

REFUSALS = {
    "blas-bench/hipblas-gbmv-errors-only.csv": "40 errors",
    "maqao/expert-loops-2.19-header-only.csv": "no rows",
    "pprof/go-heap.pb.gz": "heap",
    "pprof/legacy-gperftools-cpu.prof": "gperftools",
    "folded/differential-two-counts.txt": "two counts",
}
AMG_KEYS = """max_thread_wall_pct excl_pct incl_pct excl_max_s incl_max_s excl_wall_s incl_wall_s
    threads gflops vec_ratio_pct vec_length_pct speedup_no_scalar_int speedup_fp_vec
    speedup_full_vec speedup_balanced stride_0 stride_1 stride_n stride_unknown stride_indirect
    access_efficiency_pct""".split()


def listed(*folders):
    """The list's entries for those folders, with their checks joined as one text."""
    if not SAMPLES.is_dir():
        return []
    with open(SAMPLES / "public.tsv", newline="") as file:
        entries = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [pytest.param(e["file"], f"{e['holds']}; {e['check']}; {e['check too']}",
                             id=e["file"])
                for e in entries if e["file"].split("/")[0] in folders
                and e["file"] not in REFUSALS]


def ingest(site, name):
    done = site.run("agent", "ingest", "--format=json", SAMPLES / name)
    return json.loads(done.stdout)["rows"]


def view(site, view_name, name):
    return site.rows(view_name, ingest(site, name)[0]["id"])


def number(pattern, text):
    return float(re.search(pattern, text)[1])


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_name_their_cause(site, name):
    message = site.run("agent", "ingest", SAMPLES / name, status=1).stderr
    assert REFUSALS[name] in message.split(name)[1]


def test_every_cell_of_the_amg_table_comes_back(site):
    rows = view(site, "loops", "maqao-loops-amg.md")
    lines = (SAMPLES / "maqao-loops-amg.md").read_text().splitlines()[2:]
    assert len(rows) == len(lines) == 93
    for row, line in zip(rows, lines):
        cells = [cell.strip() for cell in line.replace(" [...]", "").strip("| ").split("|")]
        place = f"{row['module']} - {row['file']}:{row['line_first']}-{row['line_last']}"
        assert [row["id"], place, row["function"], row["level"]] == cells[:3] + [cells[3].lower()]
        assert [row[key] for key in AMG_KEYS] == [
            None if cell == "NA" else float(cell) for cell in cells[4:]]


def test_the_comparison_gives_two_runs_with_their_own_loops(site):
    names = [run["name"] for run in ingest(site, "maqao-compare-cloverleaf.txt")]
    assert names == ["orig", "compilers/armclang_5"]
    runs = [site.rows("loops", name) for name in names]
    assert [len(loops) for loops in runs] == [41, 42]
    assert [loop["excl_wall_s"] for loops in runs for loop in loops
            if "calc_dt" in loop["file"]] == [10.23, 10.12]


@pytest.mark.parametrize("name, threads", [
    ("maqao-topology-threads-md.txt", [2, 4, 8, 16, 26, 52]),
    ("maqao-topology-pus-kmeans.txt", [1, 2, 4, 8, 16, 26])])
def test_each_tree_is_a_run(site, name, threads):
    ingest(site, name)
    assert [run["threads"] for run in site.rows("runs", "--sort=id:asc")] == threads


def test_the_pasted_herk_sweep(site):
    rows = view(site, "benchmarks", "hipblas-herk-pasted.txt")
    assert [row["rate_check"] for row in rows] == ["agrees"] * 32
    assert [rows[0][key] for key in ("gflops", "gbytes_per_s", "time_s")] == [
        4907.41, 28.7731, 109.4e-6]


@pytest.mark.parametrize("name, facts", listed("maqao"))
def test_loop_tables(site, name, facts):
    rows = view(site, "loops", name)
    assert len(rows) == number(r"(\d+) loops", facts)
    assert (rows[0]["id"], rows[0]["function"]) == re.search(r"oop (\d+) (\S+)", facts).groups()
    assert rows[0]["excl_pct"] == number(r"([\d.]+) %", facts)
    assert rows[0]["excl_wall_s"] == number(r"([\d.]+) s\b", facts)
    if "time_p" in facts:
        assert sum(row["excl_pct"] for row in rows) == approx(number(r"time_p (\S+)", facts))
    else:
        assert rows[0]["vec_length_pct"] == number(r"efficiency (\S+)", facts)
        assert sum(not row["file"] for row in rows) == number(r"location (\d+)", facts)


@pytest.mark.parametrize("name, facts", listed("blas-bench", "hpl"))
def test_rates_of_operations(site, name, facts):
    rows = [row for row in view(site, "benchmarks", name) if row["suite"] != "stream"]
    assert len(rows) == number(r"(\d+) results", facts)
    assert max(row["gflops"] for row in rows) == number(r"(?:fastest|best).* (\S+) GFLOP/s", facts)
    assert all(row["rate_check"] == "agrees" or row["label"] == "PASSED" for row in rows)


@pytest.mark.parametrize("name, facts", listed("gbench"))
def test_google_benchmark(site, name, facts):
    rows = view(site, "benchmarks", name)
    assert len(rows) == number(r"(\d+) entries", facts)
    assert sum(bool(row["failure"]) for row in rows) == number(r"(\d+) errors", facts)
    first, time, unit = re.search(r"first: (\S+) real_time (\S+) (\w+)", facts).groups()
    assert rows[0]["name"] == first
    assert rows[0]["time_s"] == approx(float(time) * {"ns": 1e-9, "us": 1e-6}[unit])


@pytest.mark.parametrize("name, facts", listed("stream"))
def test_stream(site, name, facts):
    rates = {row["benchmark"]: row["gbytes_per_s"] for row in view(site, "benchmarks", name)[:4]}
    for kernel, rate, unit in re.findall(r"(Triad|Copy) (\S+) (.)B/s", facts):
        assert rates[kernel] == approx(float(rate) / {"M": 1000, "G": 1}[unit])
    assert len(rates) == 4


@pytest.mark.parametrize("name, facts", listed("osu"))
def test_osu(site, name, facts):
    rows = view(site, "benchmarks", name)
    assert len(rows) == number(r"(\d+) rows", facts)
    last = rows[-1]
    assert last["params"]["size"] == number(r"last (\d+)", facts)
    figure = last["time_s"] * 1e6 if last["time_s"] else last["gbytes_per_s"] * 1e3
    assert figure == approx(number(r"last .*? = ([\d.]+)", facts))


@pytest.mark.parametrize("name, facts", listed("perf-script"))
def test_perf_script(site, name, facts):
    events = re.findall(r"; (\S+): (\d+) samples(?:, period sum (\d+))?", facts)
    runs = ingest(site, name)
    assert len(runs) == len(events)
    for run, (event, samples, periods) in zip(runs, events):
        assert run["holds"].startswith(f"{samples} sample")
        folded = site.run("perfctl", "export", run["id"], "--format=folded").stdout
        assert sum(int(line.split()[-1]) for line in folded.splitlines()) == int(periods or samples)
        leaf = re.search(rf"; {event} top leaf by samples: (\S+)", facts)[1]
        assert periods or site.rows("functions", run["id"])[0]["function"] == leaf


@pytest.mark.parametrize("name, facts", listed("folded", "pprof"))
def test_top_functions(site, name, facts):
    top = view(site, "functions", name)[0]
    function, weight = re.search(r"top .*: (\S+) = (\d+)", facts).groups()
    total = number(r"(?:total|cpu/nanoseconds) (\d+)", facts)
    assert (top["function"], top["excl_pct"]) == (function, approx(100 * int(weight) / total))


@pytest.mark.parametrize("name, facts", listed("hwloc"))
def test_topologies(site, name, facts):
    done = site.run("agent", "ingest", SAMPLES / name, status=None)
    too_new = "version 3.0" in facts and "hwloc XML version 3" in done.stderr
    assert too_new or f"a node of {facts.split(';')[0]}" in done.stdout
