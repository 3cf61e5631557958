pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

foreach(folder unit system bench conformance diagnose drivers endurance fuzz jobs ops python remote
               sharing store)
  add_subdirectory(${folder})
endforeach()
