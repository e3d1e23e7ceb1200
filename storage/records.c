#include "storage/records.h"

#include "storage/record_layout.h"
#include "storage/usage.h"

typedef struct __attribute__((packed)) {
    uint64_t run;
    uint32_t kind;
    uint8_t slot[RECORD_MAX_SLOT_BYTES];
} RecordKey;

enum {
    VERSION_BYTES = sizeof(uint64_t)
};

static MDB_val key_build(RecordKey *key, uint64_t run, uint32_t kind, ProtobufCBinaryData slot)
{
    const size_t size = MIN(slot.len, sizeof key->slot);
    key->run = GUINT64_TO_BE(run);
    key->kind = GUINT32_TO_BE(kind);
    if (size)
        memcpy(key->slot, slot.data, size);
    return (MDB_val){offsetof(RecordKey, slot) + size, key};
}

static MDB_val after_version(MDB_val value)
{
    return (MDB_val){value.mv_size - VERSION_BYTES, (char *)value.mv_data + VERSION_BYTES};
}

static bool record_decode(StoreTxn *txn, MDB_val value, Pb__Record *record, GError **error)
{
    if (value.mv_size <= VERSION_BYTES)
        return table_check(txn, MDB_CORRUPTED, error);
    MDB_val body = after_version(value);
    if (record_kind_recurs(record->kind) && !table_get(txn, TABLE_BODIES, body, &body, error))
        return false;
    record->version = number_at(value.mv_data);
    record->body = (ProtobufCBinaryData){body.mv_size, body.mv_data};
    return body.mv_data || table_check(txn, MDB_CORRUPTED, error);
}

bool store_record_get(StoreTxn *txn, uint64_t run, uint32_t kind, ProtobufCBinaryData slot,
                      Pb__Record *record, GError **error)
{
    RecordKey key;
    MDB_val value;
    pb__record__init(record);
    record->kind = kind;
    record->slot = slot;
    return table_get(txn, TABLE_RECORDS, key_build(&key, run, kind, slot), &value, error) &&
           (!value.mv_data || record_decode(txn, value, record, error));
}

static bool body_acquire(StoreTxn *txn, const char *owner, ProtobufCBinaryData body, RunKey *hash,
                         GError **error)
{
    const RunKey parts[] = {run_key_from(owner, strlen(owner)), run_key_from(body.data, body.len)};
    *hash = run_key_from(parts, sizeof parts);
    uint64_t uses;
    return table_get_number(txn, TABLE_BODY_USES, VALUE_OF(*hash), &uses, error) &&
           table_put_number(txn, TABLE_BODY_USES, VALUE_OF(*hash), uses + 1, error) &&
           (uses > 0 ||
            (table_put(txn, TABLE_BODIES, VALUE_OF(*hash), (MDB_val){body.len, body.data}, error) &&
             store_usage_add(txn, owner, body.len, error)));
}

static bool body_release(StoreTxn *txn, const char *owner, RunKey hash, GError **error)
{
    uint64_t uses;
    MDB_val body;
    if (!table_get_number(txn, TABLE_BODY_USES, VALUE_OF(hash), &uses, error))
        return false;
    if (uses > 1)
        return table_put_number(txn, TABLE_BODY_USES, VALUE_OF(hash), uses - 1, error);
    return table_get(txn, TABLE_BODIES, VALUE_OF(hash), &body, error) &&
           store_usage_add(txn, owner, -(int64_t)body.mv_size, error) &&
           table_delete(txn, TABLE_BODY_USES, VALUE_OF(hash), error) &&
           table_delete(txn, TABLE_BODIES, VALUE_OF(hash), error);
}

bool record_shared_body(MDB_val key, MDB_val value, RunKey *hash)
{
    if (key.mv_size < offsetof(RecordKey, slot) || value.mv_size != VERSION_BYTES + sizeof *hash ||
        !record_kind_recurs(GUINT32_FROM_BE(((const RecordKey *)key.mv_data)->kind)))
        return false;
    memcpy(hash, after_version(value).mv_data, sizeof *hash);
    return true;
}

/* Lets go of what the record under `key`, if any, holds: its share of the usage, and its body. */
static bool record_release(StoreTxn *txn, const char *owner, MDB_val key, GError **error)
{
    MDB_val value;
    RunKey hash;
    if (!table_get(txn, TABLE_RECORDS, key, &value, error))
        return false;
    if (!value.mv_data)
        return true;
    return (!record_shared_body(key, value, &hash) || body_release(txn, owner, hash, error)) &&
           store_usage_add(txn, owner, -(int64_t)(key.mv_size + value.mv_size), error);
}

bool records_remove(StoreTxn *txn, uint64_t run, const char *owner, GError **error)
{
    const uint64_t ordered = GUINT64_TO_BE(run);
    for (MDB_val key, value;
         table_first(txn, TABLE_RECORDS, VALUE_OF(ordered), &key, &value, error);) {
        if (!key.mv_data)
            return true;
        g_autofree void *copy = g_memdup2(key.mv_data, key.mv_size);
        key.mv_data = copy;
        if (!record_release(txn, owner, key, error) ||
            !table_delete(txn, TABLE_RECORDS, key, error))
            break;
    }
    return false;
}

bool store_record_put(StoreTxn *txn, uint64_t run, const char *owner, const Pb__Record *record,
                      GError **error)
{
    RecordKey parts;
    MDB_val key = key_build(&parts, run, record->kind, record->slot);
    ProtobufCBinaryData content = record->body;
    RunKey hash;
    if (record_kind_recurs(record->kind)) {
        if (!body_acquire(txn, owner, record->body, &hash, error))
            return false;
        content = (ProtobufCBinaryData){sizeof hash.bytes, hash.bytes};
    }
    if (!record_release(txn, owner, key, error) ||
        !store_usage_add(txn, owner, key.mv_size + VERSION_BYTES + content.len, error))
        return false;
    MDB_val value = {VERSION_BYTES + content.len, NULL};
    if (!table_check(txn, mdb_put(txn->txn, txn->tables[TABLE_RECORDS], &key, &value, MDB_RESERVE),
                     error))
        return false;
    const uint64_t version = GUINT64_TO_BE(record->version);
    memcpy(value.mv_data, &version, VERSION_BYTES);
    memcpy(after_version(value).mv_data, content.data, content.len);
    return true;
}

bool store_records_walk(StoreTxn *txn, uint64_t run, uint32_t kind, ProtobufCBinaryData slot,
                        RecordVisitor visit, void *data, GError **error)
{
    g_autoptr(Cursor) cursor = NULL;
    if (!table_check(txn, mdb_cursor_open(txn->txn, txn->tables[TABLE_RECORDS], &cursor), error))
        return false;
    RecordKey first;
    MDB_val key = key_build(&first, run, kind, slot), value;
    int status = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
    for (bool stop = false; status == MDB_SUCCESS && !stop && number_at(key.mv_data) == run;
         status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) {
        RecordKey *parts = key.mv_data;
        Pb__Record record = PB__RECORD__INIT;
        record.kind = GUINT32_FROM_BE(parts->kind);
        record.slot = (ProtobufCBinaryData){key.mv_size - offsetof(RecordKey, slot), parts->slot};
        if (!record_decode(txn, value, &record, error) || !visit(&record, &stop, data, error))
            return false;
    }
    return status == MDB_NOTFOUND || table_check(txn, status, error);
}
