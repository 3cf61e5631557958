pkg_check_modules(GATEWAY REQUIRED IMPORTED_TARGET libssl libcrypto)

clserve_sources(sources)
add_executable(clserve-gateway ${sources} ${PROJECT_SOURCE_DIR}/protocol/tls/tunnel.c)
target_link_libraries(clserve-gateway PRIVATE clserve-sandbox PkgConfig::GATEWAY Threads::Threads)
clserve_install_helper(clserve-gateway)
