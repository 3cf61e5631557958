add_library(slow_send MODULE slow_send.c)
set_target_properties(slow_send PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
