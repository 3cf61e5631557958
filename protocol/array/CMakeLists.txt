clserve_layer(
  SOURCES dtype.c number.c
  USES common/base
  LINKS m)
