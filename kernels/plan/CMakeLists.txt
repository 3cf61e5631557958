clserve_layer(
  SOURCES expression.c expression_parser.c fused.c linalg_types.c operation.c operation_types.c
          planning.c signal_types.c
  USES protocol/wire)
