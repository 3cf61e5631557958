pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET GLOBAL libseccomp)

clserve_sources(sources)
add_library(clserve-sandbox STATIC ${sources})
target_link_libraries(clserve-sandbox PUBLIC clserve-protocol PkgConfig::SECCOMP)
target_link_libraries(clserve-worker PRIVATE clserve-sandbox)
