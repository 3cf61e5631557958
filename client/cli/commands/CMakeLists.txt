if(CLSERVE_HOST)
  set(host keeper.c local.c on_demand.c prefixed.c relay.c)
else()
  set(host no_host.c)
endif()
clserve_layer(
  SOURCES checking.c devices.c exec.c fetch.c job_control.c jobs.c metrics.c op.c progress.c status.c
          status_and_end.c top.c ${host}
  USES client/cli/formats client/cli/doctor)
