if(CLSERVE_HOST)
  set(host direct.c)
else()
  set(host no_host.c)
endif()
clserve_layer(
  SOURCES doctor.c ${host}
  USES client/cli/support common/survey)
