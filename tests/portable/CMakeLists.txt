# The tests' programs in a build for Windows, or of the portable files on Linux. Their sources are
# those of Linux's own tests.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(tests ${PROJECT_SOURCE_DIR}/tests)
set(topics arrays kernels model queues views)
if(WIN32)
  # Threads, and the rest of POSIX, come from common/os.
  add_library(test-system STATIC ${tests}/windows/on_windows.c)
  target_include_directories(test-system PUBLIC ${tests}/windows/include)
  target_link_libraries(test-system PUBLIC common-os clserve::clserve ntdll)
  file(COPY ${CMAKE_FIND_ROOT_PATH}/bin/cmocka.dll DESTINATION ${PROJECT_BINARY_DIR}/bin)
  add_subdirectory(${tests}/windows ${PROJECT_BINARY_DIR}/tests/windows)
else()
  add_library(test-system STATIC ${tests}/system/library/on_linux.c)
  target_link_libraries(test-system PUBLIC clserve::clserve Threads::Threads m)
  list(APPEND topics sessions)
endif()

add_library(test-library-support STATIC ${tests}/system/library/support.c)
target_link_libraries(test-library-support PUBLIC test-system PkgConfig::CMOCKA)
foreach(name IN LISTS topics)
  add_executable(test-library-${name} ${tests}/system/library/test_${name}.c)
  target_link_libraries(test-library-${name} PRIVATE test-library-support)
endforeach()

add_executable(test-unit-sockets ${tests}/unit/test_sockets.c)
target_link_libraries(test-unit-sockets PRIVATE protocol-wire PkgConfig::CMOCKA)
