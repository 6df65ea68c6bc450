/* About the least that a daemon's life can be: a thread, a child, and an exit. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *nothing(void *unused)
{
    return unused;
}

int main(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, nothing, NULL) != 0)
        return 1;
    if (fork() == 0)
        _exit(0);
    return wait(NULL) < 0 || pthread_join(thread, NULL) != 0;
}
