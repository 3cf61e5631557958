foreach(name first layouts pipeline)
  add_executable(example-${name} ${name}.c)
  target_link_libraries(example-${name} PRIVATE clserve::clserve)
  set_target_properties(example-${name} PROPERTIES
                        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()
