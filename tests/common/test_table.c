#include <math.h>

#include "common/table/output.h"
#include "common/text.h"
#include "tests/unit.h"

static void assert_renders(Output output, size_t width, const char *expected)
{
    static const Column columns[] = {
        {"name", "Name", NULL, COLUMN_TEXT, SHOWN_ALWAYS},
        {"time_s", "Time", "s", COLUMN_REAL, SHOWN_ALWAYS, 1},
        {"size", "Size", "B", COLUMN_INTEGER, SHOWN_IF_WIDE},
        {"empty", "Empty", NULL, COLUMN_REAL, SHOWN_IF_KNOWN},
    };
    g_autoptr(Table) built = table_new(columns, G_N_ELEMENTS(columns));
    Row *row = table_add_row(built);
    row_set_text(row, "name", "-a,\"b\"|\033\xff");
    row_set_real(row, "time_s", NAN);
    row = table_add_row(built);
    row_set_text(row, "name", "行列");
    row_set_real(row, "time_s", 0.1 + 0.2);
    row_set_integer(row, "size", 1536);
    g_autofree char *wire = table_serialize(built);
    g_autoptr(Table) table = table_parse(wire, NULL);
    g_autofree char *text = output_render(&output, table, width, false, NULL);
    assert_string_equal(text, expected);
}

TEST(text_lines_up_and_gives_way)
{
    assert_renders((Output){0}, 0,
                   "              Time\n"
                   "Name           (s)     Size\n"
                   "-a,\"b\"|\\x1b�     -        -\n"
                   "行列           0.3  1.5 KiB\n");
    assert_renders((Output){.sort = "time_s"}, 15,
                   "           Time\n"
                   "Name        (s)\n"
                   "行列        0.3\n"
                   "-a,\"…x1b�     -\n");
}

TEST(csv_and_markdown_keep_text_as_text)
{
    assert_renders((Output){.format = "CSV"}, 0,
                   "name,time_s,size,empty\n\"'-a,\"\"b\"\"|\\x1b�\",,,\n行列,0.3,1536,\n");
    assert_renders((Output){.format = "markdown", .columns = "name", .top = "1"}, 0,
                   "| Name |\n|---|\n| -a,\"b\"\\|\\\\x1b� |\n");
}

TEST(shortened_text_never_exceeds_its_width)
{
    for (size_t width = 1; width < 20; width++) {
        g_autofree char *text = text_shorten("行列の積_with_ünïcode", width);
        assert_in_range(text_width(text), width > 2 ? width - 2 : 0, width);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_lines_up_and_gives_way),
        cmocka_unit_test(csv_and_markdown_keep_text_as_text),
        cmocka_unit_test(shortened_text_never_exceeds_its_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
