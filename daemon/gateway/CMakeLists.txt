clserve_layer(PROGRAM clserve-gateway
  SOURCES main.c
  USES daemon/common)
clserve_install_helper(clserve-gateway)
