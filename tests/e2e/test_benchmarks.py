"""`perfctl query benchmarks`, on logs written here."""
import json

from pytest import approx

HEADER = "function,a_type,uplo,transA,N,K,lda,hipblas-Gflops,hipblas-GB/s,hipblas-us,\n"
SWEEP = {100: 200, 200: 600, 300: 950, 400: 500, 500: 1000, 600: 980}


def herk_log(rates, speed=1.0, a_type="f32_c", element_bytes=8):
    lines = []
    for n, gflops in rates.items():
        us = 4 * n ** 3 / (gflops * speed) / 1e3
        gbytes = element_bytes * (n * (n + 1) / 2 + n * n) / us / 1e3
        lines.append(f"herk,{a_type},L,N,{n},{n},{n},{gflops * speed:g}, {gbytes:g}, {us:g},\n")
    return "".join(HEADER + line for line in lines)


def ingest(site, name, text):
    site.run("agent", "ingest", "--name", name, "-", input=text)


def test_a_sweep_has_a_peak_a_saturation_and_dips(site):
    ingest(site, "a", herk_log(SWEEP) + herk_log({100: 10, 200: 20, 300: 40}, 1, "f64_c", 16))
    result = site.query("benchmarks", "a")
    assert [row["mark"] for row in result["rows"]] == [
        None, None, "saturates", "dip", "peak", None, None, None, "peak"]
    assert result["rows"][0]["params"] == {
        "a_type": "f32_c", "uplo": "L", "transA": "N", "N": 100, "K": 100, "lda": 100}
    assert result["findings"][:2] == [
        "herk a_type=f32_c: peak at N=500 (1000 GFLOP/s); saturates from N=300; "
        "dips at N=400 (500 GFLOP/s).",
        "herk a_type=f64_c: peak at N=300 (40 GFLOP/s); still rising, so not saturated; no dips."]
    text = site.run("perfctl", "query", "benchmarks", "a", env={"COLUMNS": 80}).stdout
    assert "herk: GFLOP/s by N" in text and "o a_type=f64_c" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_grid_is_a_sweep_for_each_of_its_rows_and_less_time_is_faster(site):
    def report(scale):
        return json.dumps({"benchmarks": [
            {"name": f"sort/{size}/threads:{threads}", "real_time": scale * size / threads,
             "time_unit": "us"} for threads in (1, 2) for size in (8, 16, 32)]})
    ingest(site, "old", report(2))
    ingest(site, "new", report(1))
    result = site.query("benchmarks", "old", "new")
    assert [row["ratio"] for row in result["rows"]] == [1, 2] * 6
    assert sum("quickest at arg0=8" in finding for finding in result["findings"]) == 4


def test_runs_line_up_by_parameters(site):
    ingest(site, "old", herk_log({100: 200, 200: 600}))
    ingest(site, "new", herk_log({300: 5, 200: 300}))
    ingest(site, "other", herk_log({900: 5}))
    result = site.query("benchmarks", "old", "new", "other")
    assert [(row["params"]["N"], row["run"], row["ratio"]) for row in result["rows"]] == [
        (100, "old", 1), (200, "old", 1), (200, "new", 0.5), (300, "new", None),
        (900, "other", None)]
    assert "new runs at 0.50 times the speed of old" in result["findings"][0]
    assert "old and other have no result with the same name and parameters" in result["notes"]


def test_a_rate_that_its_time_contradicts_is_flagged(site):
    rows = ["herk,f32_c,L,N,1000,500,1000,2000, 8.004, 1000",
            "herk,f32_c,U,N,1000,500,1000,2200, 8.004, 1000",
            "herk,f64_c,L,N,1000,500,1000,2000, 8.004, 1000",
            "novel,f32_c,L,N,1000,500,1000,1, 1, 1000"]
    ingest(site, "a", HEADER + "\n".join(rows))
    result = site.query("benchmarks", "a")
    assert [row["rate_check"] for row in result["rows"]] == [
        "agrees", "disagrees", "disagrees", None]
    assert "reports 2200 GFLOP/s, but its time gives 2000" in result["notes"][0]
    assert "reports 8.004 GB/s, but its time gives 16.008" in result["notes"][1]


def test_a_failed_result_is_listed_but_is_no_peak(site):
    ingest(site, "a", "T/V N NB P Q Time Gflops\n" + "".join(
        f"WR11C2R4 100 {nb} 1 1 1.0 {nb}\n||Ax-b||= 0.1 ...... {verdict}\n"
        for nb, verdict in [(8, "PASSED"), (16, "PASSED"), (32, "PASSED"), (64, "FAILED")]))
    assert [(row["mark"], row["failure"]) for row in site.rows("benchmarks", "a")[2:]] == [
        ("peak", None), (None, "failed its residual check")]


def test_a_job_s_output_lines_up_its_nodes(site):
    for rank, speed in enumerate([1, 1.01, 0.99, 0.5]):
        log = site.home / f"{rank}.log"
        log.write_text(herk_log(SWEEP, speed))
        step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, "SLURM_NTASKS": 4,
                "SLURM_STEP_NUM_TASKS": 4, "SLURMD_NODENAME": f"n{rank}"}
        done = site.run("agent", "--ingest-output", "--", "cat", log, env=step)
        assert done.stdout == log.read_text()
    result = site.query("benchmarks", "job:7")
    assert [(row["node"], row["outlier"]) for row in result["rows"]] == [
        ("n0", False), ("n1", False), ("n2", False), ("n3", True)] * len(SWEEP)
    assert result["rows"][3]["ratio"] == approx(0.5 / 0.995)
    assert "n3 is an outlier in 6 of 6 cases, at 0.50 times" in result["findings"][0]
    assert "n3: outlier" in site.run("perfctl", "query", "benchmarks", "last").stdout


def test_output_without_results_leaves_a_note(site):
    site.run("agent", "--ingest-output", "--", "echo", "hello")
    result = site.query("benchmarks", "last")
    assert result["rows"] == []
    assert any("no known benchmark's results" in note for note in result["notes"])
