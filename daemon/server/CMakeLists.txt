perfctl_library(server upkeep link)
perfctl_program(perfctld bin server)
