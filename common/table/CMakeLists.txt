perfctl_require(JANSSON jansson)
find_library(CSV_LIBRARY csv REQUIRED)
perfctl_library(table common PkgConfig::JANSSON ${CSV_LIBRARY})
