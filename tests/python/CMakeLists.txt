# Lays out the package in python/ of the build tree: the extension, and links to the sources.
find_program(Python_EXECUTABLE python3 PATHS /usr/bin NO_DEFAULT_PATH)
add_subdirectory(${PROJECT_SOURCE_DIR}/client/python native)
set(package ${PROJECT_BINARY_DIR}/python/clserve)
set(sources ${PROJECT_SOURCE_DIR}/client/python/src/clserve)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${sources} ${sources}/*.py ${sources}/array_api)
file(MAKE_DIRECTORY ${package})
foreach(name ${modules})
  file(CREATE_LINK ${sources}/${name} ${package}/${name} SYMBOLIC)
endforeach()

add_library(posing-as-gpu MODULE posing_as_gpu.c)
set_target_properties(posing-as-gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
