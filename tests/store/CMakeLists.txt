add_executable(test-store-writers writers.c)
target_include_directories(test-store-writers PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(test-store-writers PRIVATE test-library-support)
