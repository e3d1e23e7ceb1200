perfctl_library(aggregate storage)
