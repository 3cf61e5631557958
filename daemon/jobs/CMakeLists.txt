pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)

add_library(clserve-spool STATIC files.c spool.c)
target_link_libraries(clserve-spool PUBLIC clserve-protocol PkgConfig::ZLIB)
target_link_libraries(clserve-supervisor PUBLIC clserve-spool)

clserve_sources(sources)
list(FILTER sources EXCLUDE REGEX "/(files|spool)\\.c$")
add_executable(clserve-job ${sources})
target_link_libraries(clserve-job PRIVATE clserve-spool clserve-sandbox)
clserve_install_helper(clserve-job)
