perfctl_library(model proto table)
