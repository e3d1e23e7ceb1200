perfctl_library(server upkeep link)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME server)
perfctl_program(perfctld bin server)
