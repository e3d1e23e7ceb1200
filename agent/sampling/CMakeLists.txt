perfctl_library(sampling common)
