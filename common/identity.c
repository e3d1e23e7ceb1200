#include "common/identity.h"

#include <glib.h>
#include <pwd.h>

char *identity_node(void)
{
    static const char *const settings[] = {"PERFCTL_NODE", "SLURMD_NODENAME"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *name = g_getenv(settings[i]);
        if (name && *name)
            return g_utf8_make_valid(name, -1);
    }
    return g_utf8_make_valid(g_get_host_name(), -1);
}

char *identity_user(uid_t uid)
{
    struct passwd entry, *found = NULL;
    char strings[16384];
    getpwuid_r(uid, &entry, strings, sizeof strings, &found);
    return found ? g_utf8_make_valid(found->pw_name, -1) : g_strdup_printf("%u", uid);
}
