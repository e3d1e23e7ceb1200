perfctl_library(query aggregate model match statistics)
