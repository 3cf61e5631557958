pkg_check_modules(OPENCL REQUIRED IMPORTED_TARGET GLOBAL OpenCL)

clserve_sources(sources)
add_executable(clserve-worker ${sources})
target_link_libraries(clserve-worker PRIVATE clserve-protocol PkgConfig::OPENCL Threads::Threads)
clserve_install_helper(clserve-worker)
