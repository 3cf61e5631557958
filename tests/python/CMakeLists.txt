# Lays out the package in python/ of the build tree: the extension, and links to the sources.
find_program(Python_EXECUTABLE python3 PATHS /usr/bin NO_DEFAULT_PATH)
add_subdirectory(${PROJECT_SOURCE_DIR}/client/python native)
set(package ${PROJECT_BINARY_DIR}/python/clserve)
file(MAKE_DIRECTORY ${package})
foreach(name __init__ _arrays _check _connect _dtypes _errors _functions _futures _images _jobs
        _operations _operators _ordering _programs _records _session _threads dask ops)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/client/python/src/clserve/${name}.py ${package}/${name}.py SYMBOLIC)
endforeach()

add_library(posing-as-gpu MODULE posing_as_gpu.c)
set_target_properties(posing-as-gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
