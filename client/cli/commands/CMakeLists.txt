clserve_layer(
  SOURCES checking.c devices.c exec.c fetch.c job_control.c jobs.c keeper.c local.c metrics.c
          on_demand.c op.c prefixed.c progress.c relay.c status.c status_and_end.c top.c
  USES client/cli/formats client/cli/doctor)
target_compile_definitions(client-cli-commands PRIVATE CLSERVE_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
