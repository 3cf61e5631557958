pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

foreach(folder unit system bench conformance diagnose drivers endurance fuzz jobs ops python sharing)
  add_subdirectory(${folder})
endforeach()
