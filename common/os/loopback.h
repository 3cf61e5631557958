/* Tells a TCP connection within this machine from one that only starts there, such as a tunnel's:
 * the two ends then see the same port. These return 0 for any socket that is not on loopback. */
#pragma once

unsigned loopback_own_port(int fd);
unsigned loopback_peer_port(int fd);
