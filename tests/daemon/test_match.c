#include "daemon/match/match.h"
#include "daemon/match/names.h"
#include "tests/unit.h"

/* `groups` has a letter for each loop, equal where they must end in one group. */
static void assert_groups(const char *groups, MatchLoop *loops)
{
    const size_t count = strlen(groups);
    match_loops(loops, count);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if ((loops[i].group == loops[j].group) != (groups[i] == groups[j]))
                fail_msg("loops %zu and %zu of \"%s\" are matched wrongly", j, i, groups);
}

#define A(function, first, last, height)                                                           \
    {                                                                                              \
        "/one/src/k.c", function, first, last, height, 0                                           \
    }
#define B(function, first, last, height)                                                           \
    {                                                                                              \
        "/two/src/k.c", function, first, last, height, 1                                           \
    }

TEST(copies_nests_fusion_and_unrolling)
{
    assert_groups("aaa",
                  (MatchLoop[]){A("f", 10, 12, 0), A("f", 11, 11, 0), B("f._omp_fn.0", 10, 12, 0)});
    assert_groups("abab", (MatchLoop[]){A("f", 11, 14, 1), A("f", 12, 13, 0), B("f", 9, 15, 1),
                                        B("f", 12, 14, 0)});
    assert_groups("aaa", (MatchLoop[]){A("f", 10, 12, 0), A("f", 14, 16, 0), B("f", 10, 16, 0)});
    assert_groups("aaa", (MatchLoop[]){A("f", 10, 15, 1), A("f", 12, 13, 0), B("f", 10, 15, 0)});
    assert_groups("ababc", (MatchLoop[]){A("f", 10, 30, 1), A("f", 12, 13, 0), B("f", 10, 30, 1),
                                         B("f", 12, 13, 0), B("f", 20, 22, 0)});
}

TEST(edits_move_lines_but_make_no_wrong_pair)
{
    /* Four lines after the first of three loops, which then sits where the third did. */
    assert_groups("abcabc", (MatchLoop[]){A("f", 10, 12, 0), A("f", 14, 16, 0), A("f", 18, 20, 0),
                                          B("f", 10, 12, 0), B("f", 18, 20, 0), B("f", 22, 24, 0)});
    assert_groups("abcab", (MatchLoop[]){A("f", 10, 12, 0), A("f", 14, 16, 0), A("f", 18, 20, 0),
                                         B("f", 10, 12, 0), B("f", 14, 16, 0)});
    assert_groups("abab", (MatchLoop[]){A("f", 10, 12, 0), A("g", 20, 22, 0), B("f", 20, 22, 0),
                                        B("g", 30, 32, 0)});
    assert_groups("abcabc", (MatchLoop[]){A("f", 1, 2, 0), A("g", 10, 10, 0), A("h", 20, 21, 0),
                                          B("f", 1, 2, 0), B("g", 12, 14, 0), B("h", 20, 21, 0)});
    /* One nameless loop is too little to prove an edit. */
    assert_groups("ab", (MatchLoop[]){A(NULL, 10, 12, 0), B(NULL, 50, 52, 0)});
}

TEST(files_are_told_by_folder_and_not_by_preprocessing)
{
    assert_groups("abba", (MatchLoop[]){{"/x/ocean/k.c", "step", 5, 7, 0, 0},
                                        {"/x/ice/k.c", "step", 5, 7, 0, 0},
                                        {"/y/ice/k.c", "step", 5, 7, 0, 1},
                                        {"/y/b/../ocean/k.c", "step", 5, 7, 0, 1}});
    assert_groups("ab", (MatchLoop[]){{"/x/ocean/k.c", "mix", 5, 7, 0, 0},
                                      {"/x/ice/k.c", "melt", 5, 7, 0, 1}});
    assert_groups("aa", (MatchLoop[]){{"/x/k.F90", "__m_MOD_step", 5, 7, 0, 0},
                                      {"/y/k.F90-pp.f90", "m::step", 5, 7, 0, 1}});
}

TEST(function_names_lose_what_compilers_add)
{
    static const char *const spellings[] = {"solve_", "SOLVE", "solve.omp_outlined.28",
                                            "solve.constprop.0",
                                            "void ns::T<a::b>::solve<int>(x::y&) const"};
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        assert_string_equal(name_of_function(arena, spellings[i]), "solve");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_nests_fusion_and_unrolling),
        cmocka_unit_test(edits_move_lines_but_make_no_wrong_pair),
        cmocka_unit_test(files_are_told_by_folder_and_not_by_preprocessing),
        cmocka_unit_test(function_names_lose_what_compilers_add),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
