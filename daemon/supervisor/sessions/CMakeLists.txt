clserve_layer(
  SOURCES cache.c cache_walk.c causes.c devices.c diagnose.c drivers.c endings.c fairness.c named.c
          peer.c resumption.c sessions.c spares.c spawn.c trials.c usage.c waiting.c worker.c
  USES daemon/supervisor/access daemon/supervisor/child common/survey)
