clserve_layer(
  SOURCES answers.c build.c copiers.c event.c fields.c findings.c handle.c history.c leave.c
          offer.c outflow.c printed.c reader.c request.c session.c shared.c transfer.c view.c
  USES client/link client/source)
