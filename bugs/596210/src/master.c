/* A model of condor_master. It stops its children, and exits 0 however they end. */
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "daemon_core.h"

enum { CHILDREN = 3 };

static struct child {
    const char *program, *subsys;
    pid_t pid;
} children[CHILDREN] = {{"collector", "COLLECTOR"}, {"negotiator", "NEGOTIATOR"}, {"schedd", "SCHEDD"}};
static int living;

static int start_children(void)
{
    for (; living < CHILDREN; living++)
        children[living].pid = dc_create_process(children[living].program);
    return living;
}

static void stop_children(void)
{
    for (struct child *child = children; child < children + CHILDREN; child++)
        if (child->pid > 0 && kill(child->pid, SIGQUIT) == 0)
            log_line("Sent SIGQUIT to %s (pid %d)", child->subsys, child->pid);
}

static void reap(pid_t pid, int status)
{
    for (struct child *child = children; child < children + CHILDREN; child++) {
        if (child->pid != pid)
            continue;
        if (WIFSIGNALED(status))
            log_line("The %s (pid %d) died due to signal %d (%s)", child->subsys, pid,
                     WTERMSIG(status), strsignal(WTERMSIG(status)));
        else
            log_line("The %s (pid %d) exited with status %d", child->subsys, pid, WEXITSTATUS(status));
        child->pid = 0;
        living--;
    }
    if (living == 0) {
        log_line("All daemons are gone.  Exiting.");
        dc_exit(0);
    }
}

int main(int argc, char **argv)
{
    static const struct daemon master = {
        "master", "MASTER", "MasterLog",
        .start = start_children, .shutdown = stop_children, .reaper = reap,
    };

    return dc_main(&master, argc, argv);
}
