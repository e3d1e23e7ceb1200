perfctl_library(run sampling link)
