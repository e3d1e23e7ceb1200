/* scratch.h: a temporary folder that removes itself: g_autoptr(Scratch) folder = scratch_new(). */
#pragma once

#include <ftw.h>
#include <stdio.h>

#include "tests/unit.h"

typedef char Scratch;

static inline Scratch *scratch_new(void)
{
    char *folder = g_dir_make_tmp("perfctl-test-XXXXXX", NULL);
    assert_non_null(folder);
    return folder;
}

static inline int scratch_remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                                       G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

static inline void scratch_free(Scratch *folder)
{
    nftw(folder, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_free(folder);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Writes a file under the folder; a `size` of -1 means that `contents` is text. */
static inline void scratch_write(const Scratch *folder, const char *name, const char *contents,
                                 gssize size)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0700);
    assert_true(
        g_file_set_contents_full(path, contents, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}
