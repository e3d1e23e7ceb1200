#include "storage/backup.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/descriptor.h"
#include "storage/tables.h"

static bool folder_prepare(const char *folder, GError **error)
{
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return error_set_errno(error, "cannot create %s", folder);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
    if (listing && g_dir_read_name(listing))
        return error_set(error, ERROR_FAILED, "%s is not empty; name a new folder", folder);
    return listing != NULL;
}

static bool keys_copy(const Store *store, const char *copy, GError **error)
{
    g_autofree char *path = g_build_filename(store_folder(store), STORE_KEYS_FILE, NULL);
    g_autofree char *keys = NULL;
    return !g_file_test(path, G_FILE_TEST_EXISTS) ||
           (g_file_get_contents(path, &keys, NULL, error) &&
            g_file_set_contents_full(copy, keys, -1, G_FILE_SET_CONTENTS_DURABLE, 0600, error));
}

/* The data's name is what makes a folder a store, so it comes last. */
static bool draft_publish(int file, const char *draft, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "data.mdb", NULL);
    g_auto(Descriptor) parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (parent >= 0 && fsync(file) == 0 && rename(draft, path) == 0 && fsync(parent) == 0) ||
           error_set_errno(error, "cannot write %s", path);
}

bool store_backup(Store *store, const char *folder, uint64_t *bytes, GError **error)
{
    if (!folder_prepare(folder, error))
        return false;
    g_autofree char *draft = g_build_filename(folder, "data.partial", NULL);
    g_autofree char *keys = g_build_filename(folder, STORE_KEYS_FILE, NULL);
    g_auto(Descriptor) file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return error_set_errno(error, "cannot create %s", draft);
    if (tables_copy(store, file, error) && keys_copy(store, keys, error) &&
        draft_publish(file, draft, folder, error)) {
        *bytes = lseek(file, 0, SEEK_END);
        return true;
    }
    g_prefix_error(error, "no backup was made in %s: ", folder);
    unlink(draft);
    unlink(keys);
    return false;
}
