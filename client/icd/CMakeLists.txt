find_path(OPENCL_ICD_HEADERS CL/cl_icd.h)
if(NOT OPENCL_ICD_HEADERS)
  message(STATUS "No OpenCL headers, so the ICD for `clserve exec` is left out")
  return()
endif()

clserve_layer(MODULE clserve-icd
  SOURCES args.c build.c context.c copy.c device.c dispatch.c event.c image.c kernel.c launch.c
          map.c memory.c object.c part.c platform.c program.c queue.c sampler.c transfer.c
  USES client/lib)
target_include_directories(clserve-icd SYSTEM PRIVATE ${OPENCL_ICD_HEADERS})
# Its threads outlive a dlclose, and its names must not bind to the loader's.
target_link_options(clserve-icd PRIVATE LINKER:--no-undefined LINKER:-z,nodelete LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS clserve-icd LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT client)
