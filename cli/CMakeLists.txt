perfctl_subfolders()
perfctl_library(cli backend doctor export)
perfctl_program(perfctl bin cli)
