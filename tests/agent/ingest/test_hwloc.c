#include "tests/agent/ingest/reading.h"

TEST(a_topology_is_one_node)
{
    g_autoptr(Import) import = read_seed("hwloc/two-packages.xml");
    const Pb__Topology *topology = body_of(import, 0, PB__KIND__KIND_TOPOLOGY);
    assert_string_equal(topology->node, "input");
    assert_int_equal(topology->n_pu_os, 4);
    assert_int_equal(topology->package[3], 1);
    assert_int_equal(topology->n_numa_memory_bytes, 2);
}

TEST(what_hwloc_cannot_load_is_refused)
{
    assert_refused("<topology version=\"2.0\">\n<object>\n</topology>", "line 3");
    assert_refused("<topology version=\"2.0\"></topology>", "hwloc cannot load");
    assert_refused("<topology version=\"9.0\"></topology>", "hwloc XML version 9");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_topology_is_one_node),
        cmocka_unit_test(what_hwloc_cannot_load_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
