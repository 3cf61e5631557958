# Each library/test_NAME.c becomes bin/test-library-NAME, a client of the daemon at CLSERVE_URL.
add_library(test-library-support STATIC library/support.c library/on_linux.c)
target_link_libraries(test-library-support PUBLIC clserve::clserve PkgConfig::CMOCKA Threads::Threads m)
foreach(name arrays kernels large loss model queues sessions views)
  add_executable(test-library-${name} library/test_${name}.c)
  target_link_libraries(test-library-${name} PRIVATE test-library-support)
endforeach()

# Drivers that fail in ways that a real one will not on demand: bin/libfake-driver-FAULT.so.
foreach(fault hangs crashes vanishes refuses stalls)
  add_library(fake-driver-${fault} MODULE fake_driver.c)
  target_compile_definitions(fake-driver-${fault} PRIVATE FAULT="${fault}")
  set_target_properties(fake-driver-${fault} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endforeach()
