# Each fuzz_NAME.c becomes bin/fuzz-NAME in a build by clang that has fuzzer-no-link in
# CLSERVE_SANITIZE. Any other build only compiles them.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
if(NOT CLSERVE_SANITIZE MATCHES fuzzer-no-link)
  add_library(fuzz-objects OBJECT ${targets})
  target_link_libraries(fuzz-objects PRIVATE clserve-objects clserve-supervisor)
  return()
endif()

set(cli ${PROJECT_SOURCE_DIR}/client/cli)
file(GLOB tables CONFIGURE_DEPENDS ${cli}/table*.c)
find_library(CSV_LIBRARY csv REQUIRED)
add_library(fuzz-subjects STATIC ${tables} ${cli}/data.c ${cli}/literal.c ${cli}/messages.c ${cli}/npy.c
  ${cli}/npy_descr.c)
target_link_libraries(fuzz-subjects PUBLIC clserve-objects clserve-supervisor ${CSV_LIBRARY})
# clang counts NULL + 0, the end of an empty list, as an overflow.
target_compile_options(fuzz-subjects PRIVATE -fno-sanitize=pointer-overflow)

add_custom_target(fuzz)
foreach(source IN LISTS targets)
  string(REGEX REPLACE ".*/fuzz_(.*)\\.c" "fuzz-\\1" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz-subjects)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz ${name})
endforeach()
