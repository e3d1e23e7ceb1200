#include "proto/consistency.h"
#include "proto/record.h"
#include "tests/unit.h"

static void assert_refused(const ProtobufCMessageDescriptor *type, const void *data, size_t size,
                           const char *reason)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    assert_null(message_unpack(arena, type, data, size, &error));
    assert_non_null(error);
    assert_non_null(strstr(error->message, reason));
}

TEST(text_must_be_utf8)
{
    assert_refused(&pb__note__descriptor, "\x0a\x02\xc3\x28", 4, "UTF-8");
}

TEST(small_input_cannot_ask_for_much_memory)
{
    /* Each four bytes are a loop with only its header, and ask for a whole struct. */
    g_autoptr(GString) bytes = g_string_new("\x08\x01\x1a\x01x");
    for (int i = 0; i < 100000; i++)
        g_string_append(bytes, "\x4a\x02\x08\x01");
    assert_refused(&pb__function__descriptor, bytes->str, bytes->len, "too much memory");
}

TEST(a_profile_that_points_past_its_tables_is_refused)
{
    g_autoptr(Arena) arena = arena_new();
    Pb__NodeProfile *profile = message_new(arena, &pb__node_profile__descriptor);
    Pb__Thread *thread = message_new(arena, &pb__thread__descriptor);
    profile->node = "n1";
    profile->sample_ns = 1;
    ARENA_APPEND(arena, profile, threads, thread);
    for (int broken = 0; broken < 2; broken++) {
        g_autoptr(GBytes) body = message_compress(profile);
        assert_int_equal(
            !record_body_open(arena, PB__KIND__KIND_NODE_PROFILE, message_bytes_view(body), NULL),
            broken);
        ARENA_APPEND(arena, thread, sites, 0);
        ARENA_APPEND(arena, thread, site_samples, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_must_be_utf8),
        cmocka_unit_test(small_input_cannot_ask_for_much_memory),
        cmocka_unit_test(a_profile_that_points_past_its_tables_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
