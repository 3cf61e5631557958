# Plain OpenCL programs. They import from OpenCL.dll, whichever that turns out to be.
set(calls ${PROJECT_BINARY_DIR}/client/icd/clserve-icd.def)
add_custom_command(OUTPUT OpenCL.lib COMMAND ${CMAKE_DLLTOOL} -d ${calls} -D OpenCL.dll -l OpenCL.lib
                   DEPENDS ${calls} VERBATIM)
add_library(test-opencl-support STATIC ../conformance/support.c OpenCL.lib)
target_include_directories(test-opencl-support PUBLIC include)
target_link_libraries(test-opencl-support PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/OpenCL.lib common-os
                      PkgConfig::CMOCKA)
foreach(name events memory images programs errors)
  add_executable(test-opencl-${name} ../conformance/opencl_${name}.c)
  target_link_libraries(test-opencl-${name} PRIVATE test-opencl-support)
endforeach()
add_executable(icd-devices ../conformance/devices.c)
target_link_libraries(icd-devices PRIVATE test-opencl-support)
add_executable(faulty-program ../diagnose/faulty_program.c)
target_link_libraries(faulty-program PRIVATE test-opencl-support)
