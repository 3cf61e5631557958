clserve_layer(
  SOURCES buffer.c error.c opencl_error.c text.c)
target_include_directories(common-base PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/protocol/include)
