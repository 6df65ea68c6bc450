/* waiter {sleep,poll,fork} COMMAND: looks 25 times for $pid's end, and then becomes the command. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* As a library does that captures a command's output, it waits in poll. */
static void listen_to_sleep(int executes) {
    int ends[2];

    if (pipe(ends))
        exit(2);
    if (!fork()) {
        if (executes)
            execlp("sleep", "sleep", "0.05", NULL);
        _exit(usleep(50000));
    }
    close(ends[1]);
    poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1);
    close(ends[0]);
    wait(NULL);
}

int main(int argc, char **argv) {
    int daemon = atoi(getenv("pid"));

    for (int looks = 0; looks < 25 && !kill(daemon, 0); looks++) {
        if (!strcmp(argv[1], "sleep"))
            usleep(50000);
        else
            listen_to_sleep(!strcmp(argv[1], "poll"));
    }
    execvp(argv[2], argv + 2);
    return 127;
}
