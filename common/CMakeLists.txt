perfctl_require(GLIB glib-2.0>=2.68)
perfctl_library(common PkgConfig::GLIB m)
add_subdirectory(table)
