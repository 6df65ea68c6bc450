/* A model of the QMF agent and of the qpid client's I/O thread.
 *
 * -DKEEP_SIGNALS_BLOCKED is the fix that went into qpid.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "qmf.h"

enum { RETRY_MS = 100 };

static struct sockaddr_un broker = {AF_UNIX};
static struct managed_object *owned;
static pthread_t io_thread;
static int running, poller, wake;

static void watch(int fd)
{
    struct epoll_event event = {EPOLLIN, {.fd = fd}};

    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
}

static int connect_to_broker(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (connect(fd, (struct sockaddr *)&broker, sizeof broker) != 0) {
        close(fd);
        return -1;
    }
    watch(fd);
    return fd;
}

int poller_wait(struct epoll_event *event, int timeout)
{
#ifdef KEEP_SIGNALS_BLOCKED
    return epoll_wait(poller, event, 1, timeout);
#else
    /* Meant to confine signals to an idle moment. It also lets in those that the daemon blocked. */
    sigset_t none, before;

    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, &before);
    int count = epoll_wait(poller, event, 1, timeout);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return count;
#endif
}

void *poller_run(void *unused)
{
    struct epoll_event event;
    int connection = -1;

    for (;;) {
        if (connection < 0)
            connection = connect_to_broker();
        if (poller_wait(&event, connection < 0 ? RETRY_MS : -1) != 1)
            continue;
        if (event.data.fd == wake)
            break;
        /* The broker says nothing, so it has gone. */
        epoll_ctl(poller, EPOLL_CTL_DEL, connection, &event);
        close(connection);
        connection = -1;
    }
    close(connection);
    return unused;
}

void agent_init(const struct connection_settings *settings)
{
    sigset_t all, before;

    if (settings->protocol[0] != 'u')
        fprintf(stderr, "qmf: unknown protocol %s\n", settings->protocol);
    strncpy(broker.sun_path, settings->address, sizeof broker.sun_path - 1);
    poller = epoll_create1(EPOLL_CLOEXEC);
    wake = eventfd(0, EFD_CLOEXEC);
    watch(wake);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    running = pthread_create(&io_thread, NULL, poller_run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void agent_add_object(struct managed_object *object)
{
    owned = object;
}

void agent_delete_objects(void)
{
    if (owned)
        owned->class->destroy(owned);
    owned = NULL;
}

__attribute__((destructor)) void agent_disconnect(void)
{
    if (running) {
        running = 0;
        eventfd_write(wake, 1);
        pthread_join(io_thread, NULL);
    }
}
