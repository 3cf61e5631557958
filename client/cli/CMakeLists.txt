add_subdirectory(support)
add_subdirectory(formats)
add_subdirectory(doctor)
add_subdirectory(commands)
add_subdirectory(run)

clserve_layer(PROGRAM clserve
  SOURCES main.c
  USES client/cli/run)
install(TARGETS clserve RUNTIME COMPONENT client)
