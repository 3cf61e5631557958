# Debian 13's msgpack-c.pc has a relative includedir, which CMake refuses in an imported target.
pkg_search_module(MSGPACK REQUIRED msgpack-c msgpack)
find_path(MSGPACK_HEADERS msgpack.h HINTS ${MSGPACK_INCLUDE_DIRS} REQUIRED)

clserve_sources(sources)
add_library(clserve-protocol STATIC ${sources})
target_include_directories(clserve-protocol PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(clserve-protocol SYSTEM PUBLIC ${MSGPACK_HEADERS})
target_link_libraries(clserve-protocol PUBLIC ${MSGPACK_LINK_LIBRARIES} m)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT client)
