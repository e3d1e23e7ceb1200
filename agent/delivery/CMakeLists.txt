perfctl_library(delivery link table)
