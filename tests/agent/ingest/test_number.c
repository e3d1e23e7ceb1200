#include "tests/agent/ingest/reading.h"

TEST(numbers_are_read_with_either_mark)
{
    static const struct {
        const char *text;
        NumberForm form;
        double value;
    } cases[] = {
        {"12", NUMBER_PLAIN, 12},
        {"12.5 %", NUMBER_POINT, 12.5},
        {"12,5", NUMBER_COMMA, 12.5},
        {"0,125", NUMBER_COMMA, 0.125},
        {"1,5E+02", NUMBER_COMMA, 150},
        {"1,234", NUMBER_COMMA_UNSURE, 1.234},
        {"1.234", NUMBER_POINT_UNSURE, 1.234},
        {"1,234.5", NUMBER_POINT, 1234.5},
        {"1.234,5", NUMBER_COMMA, 1234.5},
        {"1,234,567", NUMBER_POINT, 1234567},
        {"1,23,4", NUMBER_INVALID},
        {"1.2.3", NUMBER_INVALID},
        {"0x10", NUMBER_INVALID},
        {"1e999", NUMBER_INVALID},
        {"NA", NUMBER_UNKNOWN},
        {"", NUMBER_UNKNOWN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double value;
        assert_int_equal(number_parse(cases[i].text, "%", &value), cases[i].form);
        assert_true(cases[i].form > NUMBER_UNKNOWN ? value == cases[i].value : isnan(value));
    }
}

TEST(a_doubtful_mark_needs_a_witness_in_the_file)
{
    assert_refused("ID;GFLOPS\n1;1,234\n", "line 2: the mark in 1,234");
    assert_refused("ID;GFLOPS\n1;1,234\n2;0.5\n", "line 2: the mark in 1,234");
    assert_refused("ID;GFLOPS\n1;0,5\n2;1.234\n", "line 3: the mark in 1.234");
    g_autoptr(Import) import = read_text("ID;GFLOPS\n1;1,234\n2;0,5\n");
    const Pb__ImportedLoops *loops = body_of(import, 0, PB__KIND__KIND_IMPORTED_LOOPS);
    assert_near(FIGURE(loops->loops[0], "gflops"), 1.234);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_with_either_mark),
        cmocka_unit_test(a_doubtful_mark_needs_a_witness_in_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
