clserve_layer(
  SOURCES dtype.c layout.c number.c
  USES common/base
  LINKS m)
