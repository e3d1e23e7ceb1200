perfctl_unit_tests(model)
