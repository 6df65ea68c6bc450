/* A test fixture that takes more than its share on purpose. Each way has an end of its own. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct rlimit core;

    if (strcmp(argv[1], "forks") == 0)
        for (int generation = 0; generation < 10; generation++)
            fork();
    if (strcmp(argv[1], "eats") == 0)
        for (int megabyte = 0; megabyte < 1000; megabyte++)
            memset((char *volatile){malloc(1 << 20)}, 1, 1 << 20);
    if (strcmp(argv[1], "dumps") == 0) {
        getrlimit(RLIMIT_CORE, &core);
        core.rlim_cur = core.rlim_max;
        setrlimit(RLIMIT_CORE, &core);
        abort();
    }
    return pause();
}
