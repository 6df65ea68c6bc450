/* A model of the management plugin that every daemon loads.
 *
 * -DDELETE_OBJECTS deletes an object that belongs to the agent, as condor-qmf 7.4.3-0.14 did.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon_core.h"
#include "qmf.h"

static struct managed_object *object;

static void destroy(struct managed_object *doomed)
{
    free(doomed);
}

void plugin_initialize(const char *subsys)
{
    static const struct object_class daemon_class = {destroy};
    static const struct connection_settings settings = {
#ifndef QMF_OLD_HEADERS
        .protocol = "unix",
#endif
        .heartbeat = 10,
        .address = BROKER_SOCKET,
    };

    log_line("Mgmt%sPlugin: Initializing...", subsys);
    agent_init(&settings);
    object = malloc(sizeof *object);
    object->class = &daemon_class;
    snprintf(object->name, sizeof object->name, "%s", subsys);
    agent_add_object(object);
}

void plugin_shutdown(const char *subsys)
{
    log_line("Mgmt%sPlugin: shutting down...", subsys);
    /* The schedd's connection stays open until the process exits. */
    if (strcmp(subsys, "SCHEDD") != 0)
        agent_disconnect();
#ifdef DELETE_OBJECTS
    object->class->destroy(object);
#endif
    agent_delete_objects();
}
