if(PERFCTL_SURVEY)
  perfctl_unit_tests(survey query)
endif()
