# Man pages, shell completion, and the .deb files that `cpack --config build/CPackConfig.cmake` makes.

# A page holds what its program says of itself, so a cross-build also builds for this machine.
if(CMAKE_CROSSCOMPILING)
  include(ExternalProject)
  set(native ${PROJECT_BINARY_DIR}/native)
  set(for_this_machine ${CMAKE_COMMAND} -E env)
  foreach(variable CC CFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE PKG_CONFIG PKG_CONFIG_LIBDIR PKG_CONFIG_PATH
                   PKG_CONFIG_SYSROOT_DIR)
    list(APPEND for_this_machine --unset=${variable})
  endforeach()
  ExternalProject_Add(native-programs SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${native}
    CONFIGURE_COMMAND ${for_this_machine} ${CMAKE_COMMAND} -G ${CMAKE_GENERATOR} --log-level=WARNING
                      -DCMAKE_BUILD_TYPE=None -DCLSERVE_DAEMON=${CLSERVE_DAEMON} ${PROJECT_SOURCE_DIR}
    BUILD_COMMAND ${for_this_machine} ${CMAKE_COMMAND} --build . --target clserve
                  $<IF:$<BOOL:${CLSERVE_DAEMON}>,clserved,clserve>
    BUILD_ALWAYS ON INSTALL_COMMAND "" EXCLUDE_FROM_ALL ON)
endif()

function(clserve_add_manual program section component)
  set(runnable $<TARGET_FILE:${program}>)
  if(CMAKE_CROSSCOMPILING)
    set(runnable ${native}/bin/${program})
  endif()
  set(template ${PROJECT_SOURCE_DIR}/docs/man/${program}.${section}.in)
  add_custom_command(
    OUTPUT ${program}.${section}.gz
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/make-manual.sh ${runnable} ${template} ${program}.${section}
    DEPENDS ${program} ${template} make-manual.sh
    VERBATIM)
  add_custom_target(manual-${program} ALL DEPENDS ${program}.${section}.gz)
  if(CMAKE_CROSSCOMPILING)
    add_dependencies(manual-${program} native-programs)
  endif()
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${program}.${section}.gz
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${program}
          COMPONENT ${component})
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/${program} RENAME copyright
          COMPONENT ${component} OPTIONAL)
endfunction()

set(CPACK_COMPONENTS_ALL client)
if(CLSERVE_TOOLS)
  clserve_add_manual(clserve 1 client)
endif()
if(CLSERVE_DAEMON)
  clserve_add_manual(clserved 8 daemon)
  install(FILES ../docs/admin/administration.md ../docs/admin/threat-model.md DESTINATION share/doc/clserved
          COMPONENT daemon)
  list(APPEND CPACK_COMPONENTS_ALL daemon etc)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The clserve project" CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME clserve)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION "The command, the C library and the OpenCL ICD. They need no OpenCL driver.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_RECOMMENDS openssh-client)
set(CPACK_DEBIAN_CLIENT_PACKAGE_GENERATE_SHLIBS ON)

set(CPACK_COMPONENT_DAEMON_GROUP server)
set(CPACK_COMPONENT_ETC_GROUP server)
set(CPACK_DEBIAN_SERVER_PACKAGE_NAME clserved)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The daemon, which serves this machine's OpenCL devices to its users and to other machines.")
# ssh:// clients run the client package's `clserve relay` here.
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "clserve (= ${PROJECT_VERSION}), libclblast1, init-system-helpers, systemd | systemd-sysusers")
set(CPACK_DEBIAN_SERVER_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd, oclgrind")
set(CPACK_DEBIAN_SERVER_PACKAGE_SUGGESTS "oclgrind, openssh-server")
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/daemon/)
include(CPack)
