/* A model of qpid's management library, QMF.
 *
 * -DQMF_OLD_HEADERS gives the layout of an older release.
 */
#pragma once

#define BROKER_SOCKET "broker.socket"

struct connection_settings {
#ifndef QMF_OLD_HEADERS
    const char *protocol;
#endif
    long heartbeat;
    const char *address;
};

struct managed_object;

struct object_class {
    void (*destroy)(struct managed_object *);
};

/* As a C++ object does, it begins with a pointer to its methods. */
struct managed_object {
    const struct object_class *class;
    char name[40];
};

void agent_init(const struct connection_settings *settings);
void agent_add_object(struct managed_object *object); /* the agent owns it from now on */
void agent_delete_objects(void);
void agent_disconnect(void); /* ends the I/O thread; otherwise that happens at exit */
