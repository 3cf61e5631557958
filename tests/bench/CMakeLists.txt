add_executable(clserve-bench main.c measure.c side_clserve.c side_opencl.c socket.c)
target_include_directories(clserve-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(clserve-bench PRIVATE clserve::clserve PkgConfig::OPENCL m)

add_executable(clserve-launch-from-c launch_from_c.c)
target_link_libraries(clserve-launch-from-c PRIVATE clserve::static)

# instructions.py compiles this itself, against whichever build it measures.
add_library(bench-launches OBJECT launches.c)
target_link_libraries(bench-launches PRIVATE clserve::clserve)

add_subdirectory(workloads)
