/* A test fixture that goes wrong on purpose, in the way that its argument names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int *volatile nowhere;
static volatile sig_atomic_t in_handler;
static sigjmp_buf recovery;

static void leave(int number) { _exit(0); }
static void jump(int number) { siglongjmp(recovery, 1); }
static void unprotect(int number) { mprotect((void *)nowhere, 1, PROT_READ | PROT_WRITE); }
static void step_aside(int number) { signal(number, SIG_DFL); }
static void die_otherwise(int number) { kill(getpid(), SIGKILL); }
static void linger(int number) { for (in_handler = 1;;) pause(); }
static void *fault(void *unused) { *nowhere = 1; return unused; }
static int overflow(volatile char *above) { volatile char here[4096] = {*above}; return overflow(here) + here[1]; }

#define IS(name) (strcmp(argv[1], name) == 0)

int main(int argc, char **argv)
{
    static char spare[1 << 17];
    pthread_t thread;

    if (IS("fine"))
        return 0;
    if (IS("abort"))
        abort();
    if (IS("in-child") && fork() != 0)
        return wait(NULL) < 0;
    if (IS("in-orphan")) {
        if (fork() != 0)
            return 0;
        setsid();
    }
    if (IS("handler-exits-0"))
        signal(SIGSEGV, leave);
    if (IS("handler-steps-aside"))
        signal(SIGSEGV, step_aside);
    if (IS("handler-kills"))
        signal(SIGSEGV, die_otherwise);
    if (IS("overflow")) {
        sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
        return overflow(spare);
    }
    if (IS("other-thread-exits-0")) {
        signal(SIGSEGV, linger);
        pthread_create(&thread, NULL, fault, NULL);
        while (!in_handler)
            usleep(100);
        return 0;
    }
    if (IS("recovers-by-longjmp")) {
        signal(SIGSEGV, jump);
        if (sigsetjmp(recovery, 1))
            return 0;
    }
    if (IS("recovers-by-returning") || IS("recovers-then-crashes")) {
        nowhere = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        signal(SIGSEGV, unprotect);
        fault(NULL);
        if (IS("recovers-by-returning"))
            return 0;
        abort();
    }
    fault(NULL);
    return 0;
}
