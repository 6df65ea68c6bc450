/* A model of condor_collector: a daemon with no children. */
#include "daemon_core.h"

int main(int argc, char **argv)
{
    static const struct daemon collector = {"collector", "COLLECTOR", "CollectorLog"};

    return dc_main(&collector, argc, argv);
}
