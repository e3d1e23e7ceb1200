perfctl_library(upkeep query)
