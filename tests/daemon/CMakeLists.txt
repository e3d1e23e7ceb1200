perfctl_unit_tests(server topology)
