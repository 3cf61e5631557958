clserve_sources(sources)
add_executable(clserve ${sources})
target_link_libraries(clserve PRIVATE clserve-objects)
install(TARGETS clserve RUNTIME COMPONENT client)
