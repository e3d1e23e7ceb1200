perfctl_library(query aggregate model)
