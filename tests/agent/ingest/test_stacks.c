#include "tests/agent/ingest/reading.h"

/* Checks that the run reads "UNIT: leaf@module < caller WEIGHT; ...". */
static void assert_stacks(const Import *import, size_t run, const char *expected)
{
    const Pb__Stacks *stacks = body_of(import, run, PB__KIND__KIND_STACKS);
    g_autoptr(GString) text = g_string_new(stacks->unit);
    const uint32_t *index = stacks->stack_frames;
    for (size_t i = 0; i < stacks->n_depths; i++) {
        for (size_t depth = 0; depth < stacks->depths[i]; depth++) {
            const Pb__Frame *frame = stacks->frames[*index++];
            g_string_append(text, depth ? " < " : i ? "; " : ": ");
            g_string_append(text, frame->function);
            if (frame->module)
                g_string_append_printf(text, "@%s", frame->module);
        }
        g_string_append_printf(text, " %" G_GUINT64_FORMAT, stacks->weights[i]);
    }
    assert_string_equal(text->str, expected);
}

TEST(perf_events_stay_apart_and_weigh_their_periods)
{
    g_autoptr(Import) import = read_seed("perf-script/events.txt");
    assert_stacks(import, 0,
                  "nanoseconds: dot@heat (deleted) < solve(std::function<void (int)>) < main@heat "
                  "250000; main@heat 500000");
    assert_stacks(import, 1, "cycles: [unknown]@[kernel.kallsyms] 70");
    assert_stacks(import, 2, "samples: main@heat 1");
    assert_string_equal(import->runs[1]->info->name, "input/cycles");
    assert_int_equal(import->runs[0]->info->threads, 2);
    assert_refused("a 1 1.0: 5 cycles: 4 f (/a)\na 1 2.0: cycles: 4 f (/a)\n",
                   "line 2: some samples");
}

TEST(perf_chains_need_no_heading)
{
    g_autoptr(Import) import = read_text("\n\t             4a1 dot\n\t             4b2 main\n\n"
                                         "heat 12\n\t             4b2 main\n");
    assert_stacks(import, 0, "samples: dot < main 1; main 1");
}

TEST(folded_stacks_add_up)
{
    g_autoptr(Import) import = read_seed("folded/stacks.txt");
    assert_stacks(
        import, 0,
        "samples: dot < solve < main 40; solve < main 5; operator new(unsigned long) < main 2");
    g_autoptr(Import) flat = read_text("dot 3\nmain 1\n");
    assert_stacks(flat, 0, "samples: dot 3; main 1");
    g_autoptr(Import) numbered = read_text("main;worker 3 7\nmain;f 1\n");
    assert_stacks(numbered, 0, "samples: worker 3 < main 7; f < main 1");
    assert_refused("main;f 1 2\nmain;g 3 4\n", "two counts");
    assert_refused("main;f;g 1.5\n", "not a whole number");
    assert_refused("a;f 9223372036854775807\na;g 1\n", "line 2: the weights add up");
}

TEST(pprof_prefers_time_and_expands_inlined_calls)
{
    g_autoptr(Import) import = read_seed("pprof/cpu.pb");
    assert_stacks(import, 0,
                  "nanoseconds: dot@heat < solve@heat < main@heat 30000; main@heat 10000");
    assert_near(import->runs[0]->info->wall_s, 2);
    g_autoptr(GString) seed = load_seed("pprof/cpu.pb");
    assert_bytes_refused(seed->str, seed->len - 1, "not a whole pprof profile");
    static const char heap[] = "\x0a\x04\x08\x01\x10\x02\x32\x00\x32\x05space\x32\x05"
                               "bytes";
    assert_bytes_refused(heap, sizeof heap - 1, "measures heap memory (space), not time");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perf_events_stay_apart_and_weigh_their_periods),
        cmocka_unit_test(perf_chains_need_no_heading),
        cmocka_unit_test(folded_stacks_add_up),
        cmocka_unit_test(pprof_prefers_time_and_expands_inlined_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
