clserve_layer(
  SOURCES admission.c fair_share.c
  USES common/base
  LINKS m)
