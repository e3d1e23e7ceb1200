#include "storage/tables.h"

bool table_get(StoreTxn *txn, TableName table, MDB_val key, MDB_val *value, GError **error)
{
    const int status = mdb_get(txn->txn, txn->tables[table], &key, value);
    if (status != MDB_SUCCESS)
        *value = (MDB_val){0, NULL};
    return status == MDB_NOTFOUND || table_check(txn, status, error);
}

bool table_put(StoreTxn *txn, TableName table, MDB_val key, MDB_val value, GError **error)
{
    return table_check(txn, mdb_put(txn->txn, txn->tables[table], &key, &value, 0), error);
}

bool table_delete(StoreTxn *txn, TableName table, MDB_val key, GError **error)
{
    const int status = mdb_del(txn->txn, txn->tables[table], &key, NULL);
    return status == MDB_NOTFOUND || table_check(txn, status, error);
}

bool table_first(StoreTxn *txn, TableName table, MDB_val prefix, MDB_val *key, MDB_val *value,
                 GError **error)
{
    g_autoptr(Cursor) cursor = NULL;
    if (!table_check(txn, mdb_cursor_open(txn->txn, txn->tables[table], &cursor), error))
        return false;
    *key = prefix;
    const int status = mdb_cursor_get(cursor, key, value, MDB_SET_RANGE);
    if (status != MDB_SUCCESS || key->mv_size < prefix.mv_size ||
        memcmp(key->mv_data, prefix.mv_data, prefix.mv_size) != 0)
        *key = (MDB_val){0, NULL};
    return status == MDB_NOTFOUND || table_check(txn, status, error);
}

bool table_walk(StoreTxn *txn, TableName table, TableVisitor visit, void *data, GError **error)
{
    g_autoptr(Cursor) cursor = NULL;
    int status = mdb_cursor_open(txn->txn, txn->tables[table], &cursor);
    for (MDB_val key, value;
         status == MDB_SUCCESS &&
         (status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == MDB_SUCCESS;)
        if (!visit(txn, key, value, data, error))
            return false;
    return status == MDB_NOTFOUND || table_check(txn, status, error);
}

uint64_t number_at(const void *bytes)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return GUINT64_FROM_BE(number);
}

bool table_get_number(StoreTxn *txn, TableName table, MDB_val key, uint64_t *number, GError **error)
{
    MDB_val value;
    if (!table_get(txn, table, key, &value, error))
        return false;
    *number = value.mv_size == sizeof *number ? number_at(value.mv_data) : 0;
    return true;
}

bool table_put_number(StoreTxn *txn, TableName table, MDB_val key, uint64_t number, GError **error)
{
    const uint64_t ordered = GUINT64_TO_BE(number);
    return table_put(txn, table, key, VALUE_OF(ordered), error);
}
