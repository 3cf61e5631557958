# Each test_NAME.c becomes bin/test-unit-NAME.
foreach(name codec crowding cursor link numbers packer ring sockets url)
  add_executable(test-unit-${name} test_${name}.c)
  target_link_libraries(test-unit-${name} PRIVATE protocol-wire PkgConfig::CMOCKA)
endforeach()

# The schedule links alone.
add_executable(test-unit-schedule test_schedule.c)
target_link_libraries(test-unit-schedule PRIVATE daemon-supervisor-schedule PkgConfig::CMOCKA)
