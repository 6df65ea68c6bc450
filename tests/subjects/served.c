/* A test fixture: a daemon whose arguments say how it starts, and what it does on which signal.
 *
 *   fork     daemonise, and write served.pid
 *   child    have a child in a session of its own, which outlives this process
 *   N=WHAT   on signal N: exit0, exit3, crash, ignore, or log
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *reactions[NSIG];

static void react(int number)
{
    const char *what = reactions[number];

    if (strncmp(what, "exit", 4) == 0)
        _exit(what[4] - '0');
    if (strcmp(what, "crash") == 0)
        *(volatile int *)8 = 1;
    if (strcmp(what, "log") == 0 && write(1, "reloaded\n", 9) != 9)
        _exit(9);
}

int main(int argc, char **argv)
{
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "fork") == 0) {
            if (daemon(1, 1) != 0)
                return 9;
            FILE *pidfile = fopen("served.pid", "w");
            fprintf(pidfile, "%d\n", getpid());
            fclose(pidfile);
        } else if (strcmp(*word, "child") == 0) {
            if (fork() == 0 && daemon(1, 1) == 0)
                for (;;)
                    pause();
        } else {
            reactions[atoi(*word)] = strchr(*word, '=') + 1;
            signal(atoi(*word), react);
        }
    }
    puts("up");
    fflush(stdout);
    for (;;)
        pause();
}
