# Each fuzz_NAME.c becomes bin/fuzz-NAME in a build by clang that has fuzzer-no-link in
# CLSERVE_SANITIZE. Any other build only compiles them.
add_custom_target(fuzz)
foreach(name answer frames fused mux npy offers operation packing replies ring spool table token
             url worker)
  if(CLSERVE_SANITIZE MATCHES fuzzer-no-link)
    add_executable(fuzz-${name} fuzz_${name}.c)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzz fuzz-${name})
  else()
    add_library(fuzz-${name} OBJECT fuzz_${name}.c)
  endif()
  if(name MATCHES "answer|fused|npy|offers|table|replies|operation")
    target_link_libraries(fuzz-${name} PRIVATE client-cli-formats)
  else()
    target_link_libraries(fuzz-${name} PRIVATE daemon-supervisor-jobs)
  endif()
endforeach()
