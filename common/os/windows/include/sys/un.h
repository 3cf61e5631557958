/* The address of a UNIX socket, so that a unix:// URL can be read, and then refused. */
#pragma once

struct sockaddr_un {
    unsigned short sun_family;
    char sun_path[108];
};
