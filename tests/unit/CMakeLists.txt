pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each test_NAME.c becomes bin/test-unit-NAME.
clserve_sources(programs)
foreach(source IN LISTS programs)
  string(REGEX REPLACE ".*/test_(.*)\\.c" "test-unit-\\1" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE clserve-protocol PkgConfig::CMOCKA Threads::Threads)
endforeach()
