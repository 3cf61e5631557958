clserve_layer(
  SOURCES cache.c cache_walk.c causes.c devices.c diagnose.c drivers.c endings.c fairness.c named.c
          peer.c resumption.c sessions.c sleep.c spares.c spawn.c swap_files.c trials.c usage.c
          waiting.c worker.c
  USES daemon/supervisor/access daemon/supervisor/child daemon/swap common/survey)
