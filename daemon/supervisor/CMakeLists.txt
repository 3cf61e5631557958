pkg_check_modules(SUPERVISOR REQUIRED IMPORTED_TARGET GLOBAL libuv libcrypto libsystemd)

clserve_sources(sources)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(clserve-supervisor STATIC ${sources})
target_link_libraries(clserve-supervisor PUBLIC clserve-sandbox PkgConfig::SUPERVISOR)

add_executable(clserved main.c)
target_link_libraries(clserved PRIVATE clserve-supervisor)
install(TARGETS clserved RUNTIME COMPONENT daemon)
