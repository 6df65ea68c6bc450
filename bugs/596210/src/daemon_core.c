/* A model of HTCondor's DaemonCore.
 *
 * -DREMOVE_SIGCHLD_HANDLER is the fix that went into Condor 7.4.4.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon_core.h"

struct daemon_core {
    int events[2]; /* a pipe of signal numbers, and of CHILD_READY */
    int procd;     /* the procd quits when this is closed */
};

static struct daemon_core *daemon_core;
static const struct daemon *self;
static void *plugin;

/* Handlers only queue their signal for the main loop. */
static inline __attribute__((always_inline)) void post(int fd, char event)
{
    if (write(fd, &event, 1) != 1)
        _exit(4);
}

void on_sigchld(int number)
{
    post(daemon_core->events[1], number);
}

void on_shutdown_signal(int number)
{
    post(daemon_core->events[1], number);
}

/* Signals stay blocked, except while the main loop waits. */
static void install_handlers(void)
{
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGQUIT);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_SETMASK, &handled, NULL);
    signal(SIGCHLD, on_sigchld);
    signal(SIGQUIT, on_shutdown_signal);
    signal(SIGTERM, on_shutdown_signal);
}

static pid_t spawn(const char *program, int fd)
{
    pid_t pid = fork();

    if (pid == 0) {
        dup2(fd, PARENT_FD);
        fcntl(PARENT_FD, F_SETFD, 0);
        execlp(program, program, "-f", NULL);
        _exit(127);
    }
    return pid;
}

pid_t dc_create_process(const char *program)
{
    pid_t pid = spawn(program, daemon_core->events[1]);

    log_line("Started DaemonCore process \"%s\", pid and pgroup = %d", program, pid);
    return pid;
}

static void start_procd(void)
{
    int line[2];
    char hello;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) != 0)
        exit(4);
    pid_t pid = spawn("procd", line[1]);
    close(line[1]);
    if (read(line[0], &hello, 1) != 1)
        exit(4);
    daemon_core->procd = line[0];
    log_line("Started the procd, pid = %d", pid);
}

static void call_plugin(const char *name)
{
    void (*function)(const char *) = (void (*)(const char *))dlsym(plugin, name);

    function(self->subsys);
}

static void load_plugin(const char *name)
{
    plugin = dlopen(name, RTLD_NOW);
    if (!plugin) {
        log_line("Failed to load plugin: %s", dlerror());
        exit(4);
    }
    log_line("Successfully loaded plugin: %s", name);
    call_plugin("plugin_initialize");
}

static void delete_daemon_core(void)
{
    struct daemon_core *doomed = daemon_core;

    daemon_core = NULL;
    if (self->uses_procd)
        close(doomed->procd);
    free(doomed);
}

void dc_exit(int status)
{
    call_plugin("plugin_shutdown");
#ifdef REMOVE_SIGCHLD_HANDLER
    signal(SIGCHLD, SIG_DFL);
#endif
    /* The procd now quits, and a SIGCHLD will follow. That looks safe: this thread has it blocked. */
    delete_daemon_core();
    log_line("**** condor_%s (condor_%s) pid %d EXITING WITH STATUS %d", self->name, self->subsys,
             getpid(), status);
    exit(status);
}

static char next_event(void)
{
    struct pollfd events = {daemon_core->events[0], POLLIN, 0};
    sigset_t none;
    char event;

    sigemptyset(&none);
    while (ppoll(&events, 1, NULL, &none) != 1)
        continue;
    if (read(events.fd, &event, 1) != 1)
        exit(4);
    return event;
}

static void report_ready(int has_parent)
{
    log_line("The %s is ready.", self->subsys);
    if (has_parent)
        post(PARENT_FD, CHILD_READY);
}

int dc_main(const struct daemon *daemon, int argc, char **argv)
{
    int has_parent = argc > 1 && strcmp(argv[1], "-f") == 0;

    self = daemon;
    log_open(self->log, self->uses_procd);
    log_dump_stack_on_crash();
    log_line("******************************************************");
    log_line("** condor_%s (CONDOR_%s) STARTING UP", self->name, self->subsys);
    log_line("** $CondorVersion: crashloop model $");
    log_line("** PID = %d", getpid());
    log_line("******************************************************");
    daemon_core = calloc(1, sizeof *daemon_core);
    if (!daemon_core || pipe2(daemon_core->events, O_CLOEXEC) != 0)
        return 4;
    install_handlers();
    load_plugin("mgmt-plugin.so");
    if (self->uses_procd)
        start_procd();
    int starting = self->start ? self->start() : 0;
    if (!starting)
        report_ready(has_parent);

    for (;;) {
        int event = next_event(), status;
        pid_t pid;

        if (event == CHILD_READY) {
            if (--starting == 0)
                report_ready(has_parent);
        } else if (event == SIGCHLD) {
            while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
                if (self->reaper)
                    self->reaper(pid, status);
        } else {
            log_line("Got %s.  Performing fast shutdown.", event == SIGQUIT ? "SIGQUIT" : "SIGTERM");
            if (!self->shutdown)
                dc_exit(0);
            self->shutdown();
        }
    }
}
