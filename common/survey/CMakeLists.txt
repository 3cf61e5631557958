clserve_layer(
  SOURCES drivers.c library.c machine.c survey.c verdicts.c
  USES protocol/wire
  LINKS ${CMAKE_DL_LIBS})
