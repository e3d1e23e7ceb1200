perfctl_require(ZMQ libzmq>=4.3)
perfctl_library(link proto PkgConfig::ZMQ)
