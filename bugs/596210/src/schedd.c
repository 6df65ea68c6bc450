/* A model of condor_schedd: the one daemon that still has a child, the procd, when it exits. */
#include "daemon_core.h"

static void shutdown_fast(void)
{
    log_line("All shadows have been killed, exiting.");
    dc_exit(0);
}

int main(int argc, char **argv)
{
    static const struct daemon schedd = {
        "schedd", "SCHEDD", "SchedLog", .uses_procd = 1, .shutdown = shutdown_fast,
    };

    return dc_main(&schedd, argc, argv);
}
