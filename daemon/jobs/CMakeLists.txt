pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)

add_library(clserve-spool STATIC spool.c)
target_link_libraries(clserve-spool PUBLIC clserve-protocol PkgConfig::ZLIB)
target_link_libraries(clserve-supervisor PUBLIC clserve-spool)

clserve_sources(sources)
list(FILTER sources EXCLUDE REGEX "/spool\\.c$")
add_executable(clserve-job ${sources})
target_link_libraries(clserve-job PRIVATE clserve-spool)
clserve_install_helper(clserve-job)
