add_library(gated-driver MODULE gated_driver.c)
target_link_libraries(gated-driver PRIVATE ${CMAKE_DL_LIBS})
add_executable(check-library check_library.c)
target_link_libraries(check-library PRIVATE client-lib PkgConfig::CMOCKA)
add_executable(faulty-program faulty_program.c)
target_link_libraries(faulty-program PRIVATE PkgConfig::OPENCL)
set_target_properties(gated-driver check-library faulty-program PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
