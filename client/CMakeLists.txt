# The client's layers, and libclserve, which is made of them.
add_subdirectory(source)
add_subdirectory(link)
add_subdirectory(core)
add_subdirectory(arrays)
add_subdirectory(lib)

set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>
                   $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/protocol/include>
                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# What a program that links the static library needs besides.
set(system_libraries ${MSGPACK_LIBRARIES} ${TLS_LIBRARIES} ${ZSTD_LIBRARIES} m pthread)

# The upper layers, which define the cls_* functions, go in whole, and the others as they are needed.
set(whole $<TARGET_OBJECTS:client-lib> $<TARGET_OBJECTS:client-arrays> $<TARGET_OBJECTS:client-core>
          $<TARGET_OBJECTS:client-link>)
set(needed client-source kernels-plan protocol-wire protocol-transport protocol-array common-os common-base)

add_library(clserve-shared SHARED ${whole})
target_link_libraries(clserve-shared PRIVATE ${needed})
file(GLOB header_files CONFIGURE_DEPENDS include/clserve/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header_files})
foreach(header IN LISTS header_files)
  file(READ ${header} text)
  string(REGEX MATCHALL "\nCLS_API [^(]*" declarations "${text}")
  list(TRANSFORM declarations REPLACE ".*[ *\n]" "")
  list(APPEND functions ${declarations})
endforeach()
clserve_shape_library(clserve-shared ${functions})
if(WIN32)
  set_target_properties(clserve-shared PROPERTIES IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
elseif(NOT APPLE)
  target_link_options(clserve-shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(clserve-shared PROPERTIES EXPORT_NAME clserve VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINKER_LANGUAGE C)
set(libraries clserve-shared)

# The static library is one object in which only cls_* is global, so no other name can collide. Only
# Linux's linker makes such an object.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  list(TRANSFORM needed REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  add_custom_command(
    OUTPUT clserve.o
    COMMAND ${CMAKE_LINKER} -r -o clserve.o ${whole} ${archives}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden clserve.o
    DEPENDS client-lib client-arrays client-core client-link ${needed}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(clserve-static STATIC clserve.o)
  target_link_libraries(clserve-static INTERFACE ${system_libraries})
  set_target_properties(clserve-static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)
  add_library(clserve::static ALIAS clserve-static)
  list(APPEND libraries clserve-static)
endif()

foreach(library IN LISTS libraries)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME clserve)
  target_include_directories(${library} INTERFACE ${public_headers})
endforeach()
add_library(clserve::clserve ALIAS clserve-shared)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/clserve)
write_basic_package_version_file(clserveConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
list(JOIN system_libraries " -l" private_libraries)
configure_file(lib/clserve.pc.in clserve.pc @ONLY)

install(TARGETS ${libraries} EXPORT clserve COMPONENT client)
install(EXPORT clserve NAMESPACE clserve:: FILE clserveConfig.cmake DESTINATION ${package_dir} COMPONENT client)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/clserveConfigVersion.cmake DESTINATION ${package_dir} COMPONENT client)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/clserve.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT client)
install(DIRECTORY include/ ../protocol/include/ TYPE INCLUDE COMPONENT client)
if(WIN32 OR APPLE)
  # The daemon that ssh:// sends, if the wheel has been made.
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/clserve DESTINATION share COMPONENT client OPTIONAL)
  install(DIRECTORY ${CMAKE_FIND_ROOT_PATH}/share/licenses/ DESTINATION share/doc/clserve
          COMPONENT client OPTIONAL)
endif()

if(CLSERVE_TOOLS)
  add_subdirectory(cli)
  if(CLSERVE_HOST OR WIN32)
    add_subdirectory(icd)
  endif()
  add_subdirectory(examples)
endif()
