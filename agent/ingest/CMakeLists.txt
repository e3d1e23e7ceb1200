perfctl_library(ingest proto model topology)
add_subdirectory(command)
