clserve_layer(
  SOURCES contents.c copy.c event.c image.c known.c map.c memory.c mirror.c part.c queue.c sampler.c
          transfer.c twin.c use.c work.c
  USES client/icd/base)
