/* Probes the machine's drivers for their devices. */
#pragma once

#include "devices.h"

void devices_probe(struct supervisor *supervisor);
/* For a new connection: probes again if a GPU may have appeared. It may set `probing`. */
void devices_refresh(struct supervisor *supervisor);
void devices_release(struct devices *devices);
