perfctl_library(doctor backend)
