add_library(clserve-spool STATIC spool.c)
target_link_libraries(clserve-spool PUBLIC clserve-protocol)
target_link_libraries(clserve-supervisor PUBLIC clserve-spool)

clserve_sources(sources)
list(FILTER sources EXCLUDE REGEX "/spool\\.c$")
add_executable(clserve-job ${sources})
target_link_libraries(clserve-job PRIVATE clserve-spool)
clserve_install_helper(clserve-job)
