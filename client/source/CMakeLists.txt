clserve_layer(
  SOURCES condition.c constness.c declarations.c macros.c members.c preprocess.c scan.c search.c
          sources.c usage.c
  USES common/os)
