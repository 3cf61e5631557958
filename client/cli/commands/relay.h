/* What a relay and a keeper share. */
#pragma once

/* Sends the thread's error on the socket, as a daemon would refuse a client, and closes it. */
void relay_refuse(int fd);
