pkg_check_modules(PNG REQUIRED IMPORTED_TARGET libpng)
find_library(CSV_LIBRARY csv REQUIRED)

clserve_sources(sources)
add_executable(clserve ${sources})
target_link_libraries(clserve PRIVATE clserve-objects PkgConfig::PNG ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
install(TARGETS clserve RUNTIME COMPONENT client)
