add_executable(sharing-actor actor.c)
target_include_directories(sharing-actor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sharing-actor PRIVATE clserve::clserve)

add_library(spoiling-gpu MODULE spoiling_gpu.c)
add_library(small-gpu MODULE small_gpu.c)
set_target_properties(spoiling-gpu small-gpu PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
