perfctl_require(HWLOC hwloc>=2.4)
perfctl_library(topology proto PkgConfig::HWLOC)
