/* entry.c: libFuzzer's way in. FUZZ_TARGET is a format's name; "any", which leaves the format to be
 * recognised; or "record", whose input is a kind's number and then a body in an archive. */
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!g_str_equal(FUZZ_TARGET, "record")) {
        target_try(data, size, format_find(FUZZ_TARGET, NULL));
    } else if (size > 0) {
        g_autoptr(GBytes) archive = target_wrap_in_archive(data[0], data + 1, size - 1);
        target_try(g_bytes_get_data(archive, NULL), g_bytes_get_size(archive), &archive_format);
    }
    return 0;
}
