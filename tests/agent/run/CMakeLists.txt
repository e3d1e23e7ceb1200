perfctl_unit_tests(run)
