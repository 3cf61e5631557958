find_path(OPENCL_ICD_HEADERS CL/cl_icd.h)
if(NOT OPENCL_ICD_HEADERS)
  message(STATUS "No OpenCL headers, so the ICD for `clserve exec` is left out")
  return()
endif()

add_subdirectory(base)
add_subdirectory(commands)
if(WIN32)
  set(for_windows by_name.c)
endif()
clserve_layer(MODULE clserve-icd
  SOURCES absent.c args.c build.c dispatch.c kernel.c kernel_facts.c launch.c program.c spirv.c
          ${for_windows}
  USES client/icd/commands)

if(NOT WIN32)
  clserve_shape_library(clserve-icd)
  # Its names must not bind to the loader's.
  target_link_options(clserve-icd PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  install(TARGETS clserve-icd LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT client)
  return()
endif()

# On Windows it also stands in for the loader, as OpenCL.dll, and so exports the loader's calls.
file(READ ${OPENCL_ICD_HEADERS}/CL/cl_icd.h text)
string(REGEX REPLACE ".*struct _cl_icd_dispatch" "" text "${text}")
string(REGEX MATCHALL "[ *]cl[A-Z][A-Za-z0-9]*;" calls "${text}")
list(FILTER calls EXCLUDE REGEX "^$|KHR|EXT|clGetExtensionFunctionAddress$")
list(TRANSFORM calls REPLACE "[ *]" "")
list(TRANSFORM calls REPLACE ".+" "CALL(\\0)" OUTPUT_VARIABLE lines)
list(JOIN lines "\n" lines)
file(CONFIGURE OUTPUT calls.def CONTENT "${lines}\n")
target_include_directories(clserve-icd PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
list(TRANSFORM calls REPLACE ".+" "\\0=by_name_\\0")
clserve_shape_library(clserve-icd ${calls} clGetExtensionFunctionAddress clIcdGetPlatformIDsKHR
                      DllRegisterServer DllUnregisterServer)
set(folder ${PROJECT_BINARY_DIR}/lib/clserve)
set_target_properties(clserve-icd PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
add_custom_command(TARGET clserve-icd POST_BUILD BYPRODUCTS ${folder}/OpenCL.dll
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:clserve-icd> ${folder}/OpenCL.dll)
install(DIRECTORY ${folder} DESTINATION lib COMPONENT client)
