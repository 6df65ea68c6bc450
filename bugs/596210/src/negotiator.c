/* A model of condor_negotiator: a daemon with no children. */
#include "daemon_core.h"

int main(int argc, char **argv)
{
    static const struct daemon negotiator = {"negotiator", "NEGOTIATOR", "NegotiatorLog"};

    return dc_main(&negotiator, argc, argv);
}
