#include "common/error.h"

#include <errno.h>

GQuark error_quark(void)
{
    return g_quark_from_static_string("perfctl-error");
}

void error_describe_errno(GError **error, const char *format, ...)
{
    const int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *action = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, PERFCTL_ERROR, ERROR_FAILED, "%s: %s", action, g_strerror(cause));
}

int error_exit_status(const GError *error)
{
    const bool usage =
        error->domain == G_OPTION_ERROR || g_error_matches(error, PERFCTL_ERROR, ERROR_USAGE);
    return usage ? EXIT_USAGE : EXIT_FAILURE;
}
