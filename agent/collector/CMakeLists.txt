perfctl_require(COLLECTOR_ELF libdw)
perfctl_library(collector sampling delivery topology PkgConfig::COLLECTOR_ELF ${CMAKE_DL_LIBS})
perfctl_program(perfctl-collector libexec/perfctl collector)
