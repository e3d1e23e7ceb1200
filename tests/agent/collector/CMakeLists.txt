perfctl_unit_tests(collector aggregate model)
