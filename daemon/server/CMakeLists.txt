perfctl_library(server query link)
perfctl_program(perfctld bin server)
