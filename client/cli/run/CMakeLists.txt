clserve_layer(
  SOURCES binding.c debugger.c detach.c image_binding.c request.c run.c timeline.c
  USES client/cli/commands)
