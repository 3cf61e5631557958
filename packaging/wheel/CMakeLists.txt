# What pip installs beside the Python package: the programs, in the layout of `cmake --install`.
add_custom_target(wheel-contents DEPENDS clserve-python)

function(clserve_put_in_wheel folder)
  add_dependencies(wheel-contents ${ARGN})
  install(TARGETS ${ARGN} DESTINATION ${SKBUILD_DATA_DIR}/${folder} COMPONENT python)
endfunction()

function(clserve_put_command_in_wheel program section)
  clserve_put_in_wheel(bin ${program})
  add_dependencies(wheel-contents manual-${program})
  install(FILES ${PROJECT_BINARY_DIR}/packaging/${program}.${section}.gz
          DESTINATION ${SKBUILD_DATA_DIR}/share/man/man${section} COMPONENT python)
  install(FILES ../completion.bash RENAME ${program}
          DESTINATION ${SKBUILD_DATA_DIR}/share/bash-completion/completions COMPONENT python)
endfunction()

if(CLSERVE_TOOLS)
  clserve_put_command_in_wheel(clserve 1)
endif()
if(TARGET clserve-icd)
  clserve_put_in_wheel(lib clserve-icd)
endif()
if(CLSERVE_DAEMON)
  clserve_put_command_in_wheel(clserved 8)
  clserve_put_in_wheel(libexec/clserve clserve-worker clserve-job clserve-gateway)
endif()
# The daemon loads CLBlast by name, so no tool finds it among the daemon's needs.
if(CLSERVE_BUNDLED_CLBLAST)
  file(REAL_PATH ${CLSERVE_BUNDLED_CLBLAST} clblast)
  install(PROGRAMS ${clblast} RENAME libclblast.so.1
          DESTINATION ${SKBUILD_DATA_DIR}/libexec/clserve COMPONENT python)
endif()
