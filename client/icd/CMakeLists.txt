find_path(OPENCL_ICD_HEADERS CL/cl_icd.h)
if(NOT OPENCL_ICD_HEADERS)
  message(STATUS "No OpenCL headers, so the ICD for `clserve exec` is left out")
  return()
endif()

add_subdirectory(base)
add_subdirectory(commands)
clserve_layer(MODULE clserve-icd
  SOURCES absent.c args.c build.c dispatch.c kernel.c kernel_facts.c launch.c program.c spirv.c
  USES client/icd/commands)
# Its threads outlive a dlclose, and its names must not bind to the loader's.
target_link_options(clserve-icd PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS clserve-icd LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT client)
