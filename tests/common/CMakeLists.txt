perfctl_unit_tests(table)
