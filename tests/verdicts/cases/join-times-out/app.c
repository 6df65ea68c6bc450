/* The stop takes the queue from under the worker. GIVES_UP waits for it, but only for that many
   seconds, POLLS looks for its end that many times, and LISTENS waits that long on a pipe.
   With LINGERS, a stop that has given up sleeps and waits some more before it goes on, and with ABORTS
   it goes no further. SPAWNS polls with a command's help, and DELEGATES starts a thread to clear. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int count, *volatile queue = &count;
static volatile int is_stopping;
static int farewell[2];

static void take(void) {
    if (queue)
        ++*queue;
}

static void *work(void *unused) {
    for (; !is_stopping; usleep(2000))
        take();
#ifdef LISTENS
    close(farewell[1]);
#endif
    return unused;
}

#ifdef DELEGATES
static void *clear(void *unused) {
    queue = NULL;
    return unused;
}
#endif

int main(void) {
    pthread_t worker;
    sigset_t signals;
    int number;

    pipe(farewell);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    pthread_create(&worker, NULL, work, NULL);
    puts("up");
    fflush(stdout);
    sigwait(&signals, &number);
    is_stopping = 1;
#ifdef JOINS
    pthread_join(worker, NULL);
#endif
#ifdef GIVES_UP
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += GIVES_UP;
    int has_given_up = pthread_timedjoin_np(worker, NULL, &end);
#ifdef ABORTS
    if (has_given_up)
        abort();
#endif
#ifdef LINGERS
    if (has_given_up) {
        usleep(500000);
        poll(NULL, 0, 500);
    }
#endif
#endif
#ifdef POLLS
    for (int look = 0; look < POLLS && pthread_tryjoin_np(worker, NULL); look++)
        usleep(10000);
#endif
#ifdef SPAWNS
    for (int look = 0; look < SPAWNS && pthread_tryjoin_np(worker, NULL); look++)
        system("sleep 0.1");
#endif
#ifdef LISTENS
    poll(&(struct pollfd){farewell[0], POLLIN}, 1, 1000 * LISTENS);
#endif
#ifdef DELEGATES
    pthread_t cleaner;
    pthread_create(&cleaner, NULL, clear, NULL);
    pthread_join(cleaner, NULL);
#else
    queue = NULL;
#endif
    usleep(1000);
    return 0;
}
