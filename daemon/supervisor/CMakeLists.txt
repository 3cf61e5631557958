pkg_check_modules(SUPERVISOR REQUIRED IMPORTED_TARGET libuv inih libcrypto libsystemd)

clserve_sources(sources)
add_executable(clserved ${sources})
target_link_libraries(clserved PRIVATE clserve-sandbox PkgConfig::SUPERVISOR)
install(TARGETS clserved RUNTIME COMPONENT daemon)
