perfctl_library(export backend)
