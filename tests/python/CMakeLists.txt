# Lays out the package in python/ of the build tree: the extension, and links to the sources.
find_program(Python_EXECUTABLE python3 PATHS /usr/bin NO_DEFAULT_PATH)
add_subdirectory(${PROJECT_SOURCE_DIR}/client/python native)
set(package ${PROJECT_BINARY_DIR}/python/clserve)
set_target_properties(clserve-python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB stale ${package}/*.py)
if(stale)
  file(REMOVE ${stale})
endif()
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/client/python/src/clserve/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

add_executable(clserve-launch-from-c launch_from_c.c)
target_link_libraries(clserve-launch-from-c PRIVATE clserve::static)
