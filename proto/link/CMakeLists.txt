perfctl_require(ZMQ libzmq>=4.3)
perfctl_require(MUNGE munge)
perfctl_library(link proto PkgConfig::ZMQ PkgConfig::MUNGE)
