# clserve._native, which is built for pip, for the tests and for other systems.
if(NOT SKBUILD)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/clserve)
endif()

set(sources array.c check.c events.c handles.c images.c indexing.c jobs.c kernels.c module.c
    operators.c ops.c pacing.c records.c session.c sharing.c transfers.c views.c)
list(TRANSFORM sources PREPEND native/)
# zig makes no bundles, and Python loads a shared library as well.
if(APPLE)
  add_library(clserve-python SHARED ${sources})
else()
  add_library(clserve-python MODULE ${sources})
endif()
set_target_properties(clserve-python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_compile_definitions(clserve-python PRIVATE Py_LIMITED_API=0x030B0000)

# On Windows and macOS the shared library lies beside the module.
if(WIN32)
  target_include_directories(clserve-python SYSTEM PRIVATE ${CLSERVE_PYTHON_PREFIX}/include)
  target_compile_definitions(clserve-python PRIVATE MS_WIN64)
  target_link_libraries(clserve-python PRIVATE clserve::clserve common-os
                        ${CLSERVE_PYTHON_PREFIX}/libs/python3.lib)
  set_target_properties(clserve-python PROPERTIES SUFFIX .pyd)
  clserve_shape_library(clserve-python PyInit__native)
elseif(APPLE)
  file(GLOB headers ${CLSERVE_PYTHON_PREFIX}/include/python3*)
  target_include_directories(clserve-python SYSTEM PRIVATE ${headers})
  target_link_libraries(clserve-python PRIVATE clserve::clserve)
  set_target_properties(clserve-python PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH @loader_path)
  target_link_options(clserve-python PRIVATE LINKER:-undefined,dynamic_lookup)
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  target_link_libraries(clserve-python PRIVATE Python::Module clserve::static)
  # Another libclserve in the process, such as the ICD's, must not stand in for this one.
  target_link_options(clserve-python PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
endif()

if(SKBUILD)
  install(TARGETS clserve-python LIBRARY DESTINATION clserve COMPONENT python)
endif()
