"""GFLOP/s against kernels that count their own work. bench/rates has the accuracy figures."""
import pytest

TRIES = 4


@pytest.fixture(scope="module")
def program(shared_site):
    return shared_site.compile("gcc", "known_rates.c", "-g", "-O3", "-fopenmp")


def measure(site, program, kernel, size, threads=1):
    output = site.run("agent", "--", program, kernel, size, 0.5, env={"OMP_NUM_THREADS": threads})
    loop = next(row for row in site.rows("loops", "last") if row["function"] == kernel)
    return loop, float(output.stdout.split()[0])


def measure_rated(*arguments):
    """A busy machine may cost a short run its rate."""
    for _ in range(TRIES):
        loop, truth = measure(*arguments)
        if loop["gflops"] is not None:
            return loop, truth
    pytest.fail(f"no rate in {TRIES} runs")


@pytest.mark.parametrize("kernel, size, threads, bytes_per_flop", [
    ("triad", 4000000, 2, 12), ("sparse", 3000000, 1, 10), ("product", 400, 1, None)])
def test_rates_agree_with_the_kernels_own_count(shared_site, program, kernel, size, threads,
                                                bytes_per_flop):
    loop, truth = measure_rated(shared_site, program, kernel, size, threads)
    assert loop["rate_source"] in ("progress", "counters")
    assert loop["gflops"] == pytest.approx(truth, rel=0.25)
    if bytes_per_flop:
        assert loop["gbytes_per_s"] == pytest.approx(bytes_per_flop * loop["gflops"])


def test_a_stream_that_is_walked_many_times_gives_no_rate(shared_site, program):
    loop, truth = measure(shared_site, program, "naive_product", 200)
    if loop["rate_source"] == "counters":
        pytest.skip("this machine's counters rate the loop without its streams")
    assert (loop["gflops"], loop["gbytes_per_s"], loop["rate_source"]) == (None, None, None)
    notes = shared_site.query("loop", "last", loop["id"])["notes"]
    assert any("lacks a rate" in note for note in notes)


def test_a_loop_that_waits_on_memory_is_promised_nothing_from_vectors(site):
    """One element of each cache line, from arrays larger than any cache."""
    source = site.home / "skim.c"
    source.write_text("""
        #include <stdlib.h>
        #include <string.h>
        int main(void) {
            const long n = 1L << 25;
            float *a = memset(malloc(n * sizeof *a), 1, n * sizeof *a);
            for (int pass = 0; pass < 24; pass++)
                for (long i = 0; i < n; i += 12)
                    ((volatile float *)a)[i] *= 1.01f;
        }""")
    skim = site.compile("gcc", source, "-g", "-O2")
    for _ in range(TRIES):
        site.run("agent", "--", skim)
        loop = next(row for row in site.rows("loops", "last") if row["module"] == "skim")
        if loop["gflops"] is not None:
            break
    [advice] = site.query("loop", "last", loop["id"])["sections"]["advice"]["rows"]
    assert advice["kind"] == "memory" and "waiting on memory" in advice["advice"]
    for row in site.query("summary", "last")["sections"]["what_if"]["rows"]:
        assert row["speedup_in_reach"] <= 100 / loop["excl_pct"] + 1e-6
