/* Preloaded into a test's server that has no option for its address, as Debian 12's debuginfod.
 * The server then listens only on 127.0.0.1, on a free port, which is written to $PORT_FILE. */

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t size) {
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6) {
        return syscall(SYS_bind, socket, address, size);
    }
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 v6 = {
        .sin6_family = AF_INET6,
        .sin6_addr.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}, /* 127.0.0.1, as IPv6 writes it */
    };
    int is_v4 = address->sa_family == AF_INET;
    struct sockaddr *loopback = is_v4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6;
    size = is_v4 ? sizeof v4 : sizeof v6;
    if (syscall(SYS_bind, socket, loopback, size) || getsockname(socket, loopback, &size)) {
        return -1;
    }
    FILE *file = fopen(getenv("PORT_FILE"), "w");
    fprintf(file, "%d\n", ntohs(is_v4 ? v4.sin_port : v6.sin6_port));
    return fclose(file);
}
