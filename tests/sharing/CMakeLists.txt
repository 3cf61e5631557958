add_executable(sharing-actor actor.c)
target_include_directories(sharing-actor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sharing-actor PRIVATE clserve::clserve)

add_library(spoiling-gpu MODULE spoiling_gpu.c)
set_target_properties(spoiling-gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
