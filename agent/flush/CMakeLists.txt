perfctl_program(perfctl-flush libexec/perfctl delivery)
