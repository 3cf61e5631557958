# clserve._native, which is built for pip and for the tests.
if(NOT SKBUILD)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/clserve)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

set(sources array.c check.c events.c handles.c images.c indexing.c jobs.c kernels.c module.c
    operators.c ops.c pacing.c records.c session.c sharing.c transfers.c views.c)
list(TRANSFORM sources PREPEND native/)
add_library(clserve-python MODULE ${sources})
set_target_properties(clserve-python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_compile_definitions(clserve-python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(clserve-python PRIVATE Python::Module clserve::static)
# Another libclserve in the process, such as the ICD's, must not stand in for this one.
target_link_options(clserve-python PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)

if(SKBUILD)
  install(TARGETS clserve-python LIBRARY DESTINATION clserve COMPONENT python)
endif()
