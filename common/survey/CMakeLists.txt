if(CLSERVE_HOST)
  set(host drivers.c gpus.c library.c machine.c nodes.c survey.c)
endif()
clserve_layer(
  SOURCES verdicts.c ${host}
  USES protocol/wire
  LINKS ${CMAKE_DL_LIBS})
