add_executable(test-jobs library.c)
target_link_libraries(test-jobs PRIVATE test-library-support)
target_include_directories(test-jobs PRIVATE ${PROJECT_SOURCE_DIR})
