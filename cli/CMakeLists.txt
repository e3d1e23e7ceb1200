perfctl_subfolders()
perfctl_library(cli backend export)
perfctl_program(perfctl bin cli)
