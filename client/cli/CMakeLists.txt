pkg_check_modules(PNG REQUIRED IMPORTED_TARGET libpng)
pkg_check_modules(JPEG REQUIRED IMPORTED_TARGET libjpeg)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)
find_library(CSV_LIBRARY csv REQUIRED)

clserve_sources(sources)
add_executable(clserve ${sources})
target_link_libraries(clserve PRIVATE clserve-objects PkgConfig::PNG PkgConfig::JPEG PkgConfig::ZIP ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
install(TARGETS clserve RUNTIME COMPONENT client)
