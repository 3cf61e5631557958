# Each test_NAME.c becomes bin/test-unit-NAME.
foreach(name codec crowding cursor link mux numbers packer ring sockets url)
  add_executable(test-unit-${name} test_${name}.c)
  target_link_libraries(test-unit-${name} PRIVATE protocol-wire PkgConfig::CMOCKA)
endforeach()

# The schedule links alone.
foreach(name budget schedule)
  add_executable(test-unit-${name} test_${name}.c)
  target_link_libraries(test-unit-${name} PRIVATE daemon-supervisor-schedule PkgConfig::CMOCKA)
endforeach()

add_executable(test-unit-swap test_swap.c)
target_link_libraries(test-unit-swap PRIVATE daemon-swap PkgConfig::CMOCKA)

add_executable(test-unit-variables test_variables.c)
target_link_libraries(test-unit-variables PRIVATE daemon-worker-requests PkgConfig::CMOCKA)
