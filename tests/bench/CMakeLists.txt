clserve_sources(sources)
add_executable(clserve-bench ${sources})
target_include_directories(clserve-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(clserve-bench PRIVATE clserve::clserve PkgConfig::OPENCL m)
