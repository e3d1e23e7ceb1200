perfctl_library(ingest_command ingest delivery)
perfctl_program(perfctl-ingest libexec/perfctl ingest_command)
