add_executable(icd-devices devices.c)
target_link_libraries(icd-devices PRIVATE PkgConfig::OPENCL)

# Each opencl_NAME.c becomes bin/test-opencl-NAME, a plain OpenCL program.
foreach(name events memory images programs limits)
  add_executable(test-opencl-${name} opencl_${name}.c support.c)
  target_link_libraries(test-opencl-${name} PRIVATE PkgConfig::OPENCL PkgConfig::CMOCKA Threads::Threads)
endforeach()

add_executable(test-library-images library_images.c)
target_link_libraries(test-library-images PRIVATE clserve::clserve PkgConfig::CMOCKA)
