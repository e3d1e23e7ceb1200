perfctl_library(match common)
