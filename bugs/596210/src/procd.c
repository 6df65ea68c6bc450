/* A model of condor_procd. It lives until its parent hangs up. */
#include <unistd.h>

#include "daemon_core.h"

int main(void)
{
    char byte = CHILD_READY;

    if (write(PARENT_FD, &byte, 1) != 1)
        return 1;
    while (read(PARENT_FD, &byte, 1) > 0)
        continue;
    return 0;
}
