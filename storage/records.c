#include "storage/records.h"

#include "storage/tables.h"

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
            table_put(txn, TABLE_BODIES, VALUE_OF(*hash), (MDB_val){body.len, body.data}, error));
}

/* Lets go of the body that the record under `key`, if any, refers to. */
static bool body_release(StoreTxn *txn, MDB_val key, GError **error)
{
    MDB_val value;
    RunKey copy;
    if (!table_get(txn, TABLE_RECORDS, key, &value, error))
        return false;
    if (value.mv_size != VERSION_BYTES + sizeof copy)
        return true;
    memcpy(&copy, after_version(value).mv_data, sizeof copy);
    MDB_val hash = VALUE_OF(copy);
    uint64_t uses;
    if (!table_get_number(txn, TABLE_BODY_USES, hash, &uses, error))
        return false;
    if (uses > 1)
        return table_put_number(txn, TABLE_BODY_USES, hash, uses - 1, error);
    return table_check(txn, mdb_del(txn->txn, txn->tables[TABLE_BODY_USES], &hash, NULL), error) &&
           table_check(txn, mdb_del(txn->txn, txn->tables[TABLE_BODIES], &hash, NULL), error);
}

bool store_record_put(StoreTxn *txn, uint64_t run, const char *owner, const Pb__Record *record,
                      GError **error)
{
    RecordKey parts;
    MDB_val key = key_build(&parts, run, record->kind, record->slot);
    ProtobufCBinaryData content = record->body;
    RunKey hash;
    if (record_kind_recurs(record->kind)) {
        if (!body_acquire(txn, owner, record->body, &hash, error) || !body_release(txn, key, error))
            return false;
        content = (ProtobufCBinaryData){sizeof hash.bytes, hash.bytes};
    }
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
