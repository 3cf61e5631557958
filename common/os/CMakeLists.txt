clserve_layer(
  SOURCES connect.c path.c process.c shared_memory.c socket.c thread.c
  USES common/base
  LINKS Threads::Threads)
