perfctl_require(LMDB lmdb)
perfctl_library(storage proto)
target_link_libraries(storage PRIVATE PkgConfig::LMDB)
