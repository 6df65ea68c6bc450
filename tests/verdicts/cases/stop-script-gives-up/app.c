/* At its stop it writes a receipt into a folder, which the stop command removes. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_receipt(void) {
    FILE *receipt = fopen("outbox/receipt", "w");
    if (!receipt)
        abort();
    fclose(receipt);
}

int main(void) {
    sigset_t signals;
    int number;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    mkdir("outbox", 0755);
    FILE *pidfile = fopen("app.pid", "w");
    fprintf(pidfile, "%d\n", getpid());
    fclose(pidfile);
    puts("up");
    fflush(stdout);
    sigwait(&signals, &number);
    write_receipt();
    return 0;
}
