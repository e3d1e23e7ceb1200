perfctl_library(backend query link)
