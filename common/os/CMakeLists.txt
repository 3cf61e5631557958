clserve_layer(
  SOURCES connect.c crowding.c descriptor.c installation.c loopback.c path.c process.c shared_memory.c socket.c spin.c
          terminal.c thread.c user_cache.c
  USES common/base
  LINKS Threads::Threads)
