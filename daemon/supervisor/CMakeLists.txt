add_subdirectory(config)
add_subdirectory(child)
add_subdirectory(schedule)
add_subdirectory(access)
add_subdirectory(sessions)
add_subdirectory(room)
add_subdirectory(jobs)

clserve_layer(PROGRAM clserved
  SOURCES gateway.c lifecycle.c linger.c listener.c main.c private.c service.c status.c stopping.c
  USES daemon/supervisor/jobs daemon/supervisor/room)
install(TARGETS clserved RUNTIME COMPONENT daemon)
