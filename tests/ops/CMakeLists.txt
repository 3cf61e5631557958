add_library(posing-as-hopper MODULE posing_as_hopper.c)
set_target_properties(posing-as-hopper PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
