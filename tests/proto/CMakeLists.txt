perfctl_unit_tests(proto)
