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
