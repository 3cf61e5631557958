add_executable(icd-devices devices.c)
target_link_libraries(icd-devices PRIVATE PkgConfig::OPENCL)

add_executable(icd-loaders loaders.c)
target_link_libraries(icd-loaders PRIVATE ${CMAKE_DL_LIBS})

add_library(posing-driver MODULE posing_driver.c)
target_include_directories(posing-driver SYSTEM PRIVATE ${OPENCL_INCLUDE_DIRS})
target_link_libraries(posing-driver PRIVATE ${CMAKE_DL_LIBS})

# Each opencl_NAME.c becomes bin/test-opencl-NAME, a plain OpenCL program.
foreach(name events memory host_memory images programs features errors limits scenes several)
  add_executable(test-opencl-${name} opencl_${name}.c support.c)
  target_link_libraries(test-opencl-${name} PRIVATE PkgConfig::OPENCL PkgConfig::CMOCKA Threads::Threads)
endforeach()

add_executable(test-library-images library_images.c)
target_link_libraries(test-library-images PRIVATE clserve::clserve PkgConfig::CMOCKA)
