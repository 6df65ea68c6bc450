/* A model of the qpid broker. It accepts the agents' connections, and holds them until it stops. */
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "qmf.h"

enum { SIGNALS, LISTENER, MOST = 64 };

int main(void)
{
    struct sockaddr_un address = {AF_UNIX, BROKER_SOCKET};
    struct pollfd fds[MOST];
    int count = 0;
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    fds[count++] = (struct pollfd){signalfd(-1, &stop, 0), POLLIN};
    fds[count++] = (struct pollfd){socket(AF_UNIX, SOCK_STREAM, 0), POLLIN};
    unlink(BROKER_SOCKET);
    if (bind(fds[LISTENER].fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fds[LISTENER].fd, MOST) != 0) {
        perror(BROKER_SOCKET);
        return 1;
    }
    fputs("notice Broker running (crashloop model)\n", stderr);

    while (poll(fds, count, -1) < 0 || !fds[SIGNALS].revents) {
        for (int i = count - 1; i > LISTENER; i--) {
            if (fds[i].revents) {
                close(fds[i].fd);
                fds[i] = fds[--count];
            }
        }
        if (fds[LISTENER].revents && count < MOST)
            fds[count++] = (struct pollfd){accept(fds[LISTENER].fd, NULL, NULL), POLLIN};
    }
    fputs("notice Shut down\n", stderr);
    return unlink(BROKER_SOCKET) != 0;
}
