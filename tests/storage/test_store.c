#include "common/descriptor.h"
#include "storage/host_lock.h"
#include "storage/records.h"
#include "storage/tables.h"
#include "tests/scratch.h"

enum {
    SMALL_MAP = 128 * 1024,
    BODY_BYTES = 100000
};

static Pb__Record record_make(Pb__Kind kind, uint8_t *body)
{
    Pb__Record record = PB__RECORD__INIT;
    record.kind = kind;
    record.body = (ProtobufCBinaryData){BODY_BYTES, body};
    return record;
}

/* Gives fifty runs a record of that kind, all with one body. */
static bool runs_fill(StoreTxn *txn, void *kind, GError **error)
{
    g_autofree uint8_t *body = g_malloc0(BODY_BYTES);
    const Pb__Record record = record_make(GPOINTER_TO_INT(kind), body);
    for (uint64_t run = 1; run <= 50; run++)
        if (!store_record_put(txn, run, "user", &record, error))
            return false;
    return true;
}

static size_t stored_bytes(Pb__Kind kind)
{
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Store) store = store_open(folder, SMALL_MAP, NULL);
    assert_true(store_write(store, runs_fill, GINT_TO_POINTER(kind), NULL));
    g_autoptr(StoreTxn) txn = store_read(store, NULL);
    Pb__Record record;
    assert_true(store_record_get(txn, 50, kind, (ProtobufCBinaryData){0}, &record, NULL));
    assert_int_equal(record.body.len, BODY_BYTES);
    g_autofree char *path = g_build_filename(folder, "data.mdb", NULL);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

TEST(the_map_grows_within_a_write)
{
    assert_true(stored_bytes(PB__KIND__KIND_NOTE) > 50 * BODY_BYTES);
}

TEST(a_recurring_body_is_stored_once)
{
    assert_true(stored_bytes(PB__KIND__KIND_FUNCTION) < 2 * BODY_BYTES);
}

TEST(an_open_reader_neither_stalls_a_write_nor_sees_it)
{
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Store) store = store_open(folder, STORE_FIRST_MAP_BYTES, NULL);
    g_autoptr(StoreTxn) reader = store_read(store, NULL);
    assert_true(store_write(store, runs_fill, GINT_TO_POINTER(PB__KIND__KIND_NOTE), NULL));
    Pb__Record record;
    assert_true(
        store_record_get(reader, 1, PB__KIND__KIND_NOTE, (ProtobufCBinaryData){0}, &record, NULL));
    assert_null(record.body.data);
}

static bool format_raise(StoreTxn *txn, G_GNUC_UNUSED void *data, GError **error)
{
    return table_put_number(txn, TABLE_META, VALUE_OF_TEXT("format"), STORE_FORMAT_VERSION + 1,
                            error);
}

TEST(a_newer_format_is_refused)
{
    g_autoptr(Scratch) folder = scratch_new();
    Store *store = store_open(folder, SMALL_MAP, NULL);
    assert_true(store_write(store, format_raise, NULL, NULL));
    store_close(store);
    g_autoptr(GError) error = NULL;
    assert_null(store_open(folder, SMALL_MAP, &error));
    assert_true(error && strstr(error->message, "upgrade"));
}

TEST(one_host_at_a_time_holds_the_store)
{
    g_autoptr(Scratch) folder = scratch_new();
    const Host one = {"boot-1", "login1"}, two = {"boot-10", "login2"};
    Descriptor first = host_lock_acquire(folder, &one, 0, NULL);
    Descriptor second = host_lock_acquire(folder, &one, 0, NULL);
    assert_true(first >= 0 && second >= 0);
    descriptor_close(&first);
    g_autoptr(GError) error = NULL;
    assert_int_equal(host_lock_acquire(folder, &two, 0, &error), -1);
    assert_true(error && strstr(error->message, "login1"));
    descriptor_close(&second);
    g_auto(Descriptor) third = host_lock_acquire(folder, &two, 0, NULL);
    assert_true(third >= 0);
    assert_int_equal(host_lock_acquire(folder, &one, 0, NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_grows_within_a_write),
        cmocka_unit_test(a_recurring_body_is_stored_once),
        cmocka_unit_test(an_open_reader_neither_stalls_a_write_nor_sees_it),
        cmocka_unit_test(a_newer_format_is_refused),
        cmocka_unit_test(one_host_at_a_time_holds_the_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
