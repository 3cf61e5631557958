clserve_layer(
  SOURCES expression.c expression_parser.c operation.c operation_types.c
  USES protocol/wire)
