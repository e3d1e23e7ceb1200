perfctl_unit_tests(storage PkgConfig::LMDB)
