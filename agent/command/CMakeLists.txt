perfctl_program(perfctl-agent bin run)
add_custom_command(TARGET perfctl-agent POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink perfctl-agent ${PROJECT_BINARY_DIR}/bin/agent)
install(FILES ${PROJECT_BINARY_DIR}/bin/agent DESTINATION bin)
