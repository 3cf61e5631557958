/* Probes the machine's drivers for their devices. */
#pragma once

#include "devices.h"

void devices_probe(struct supervisor *supervisor);
void devices_release(struct devices *devices);
