pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack)

clserve_sources(sources)
add_library(clserve-protocol STATIC ${sources})
target_include_directories(clserve-protocol PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(clserve-protocol PUBLIC PkgConfig::MSGPACK m)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT client)
