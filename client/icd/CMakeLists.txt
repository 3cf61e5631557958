find_path(OPENCL_ICD_HEADERS CL/cl_icd.h)
target_compile_definitions(clserve PRIVATE CLSERVE_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
if(NOT OPENCL_ICD_HEADERS)
  message(STATUS "No OpenCL headers, so the ICD for `clserve exec` is left out")
  return()
endif()

clserve_sources(sources)
add_library(clserve-icd MODULE ${sources})
target_include_directories(clserve-icd SYSTEM PRIVATE ${OPENCL_ICD_HEADERS})
target_link_libraries(clserve-icd PRIVATE clserve-objects)
# Its threads outlive a dlclose, and its names must not bind to the loader's.
target_link_options(clserve-icd PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS clserve-icd LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT client)
