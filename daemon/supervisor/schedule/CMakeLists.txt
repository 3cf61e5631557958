clserve_layer(
  SOURCES admission.c budget.c fair_share.c starts.c
  USES common/base
  LINKS m)
