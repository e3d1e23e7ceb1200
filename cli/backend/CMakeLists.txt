perfctl_library(backend upkeep link)
