add_executable(sharing-actor actor.c)
target_include_directories(sharing-actor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sharing-actor PRIVATE clserve::clserve)
