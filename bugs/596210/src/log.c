/* A model of HTCondor's log format, with its stack dumps. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "daemon_core.h"

static int log_fd = STDERR_FILENO;
static int show_pid;

void log_open(const char *name, int with_pid)
{
    char path[256];

    snprintf(path, sizeof path, "log/%s", name);
    log_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log_fd < 0) {
        perror(path);
        exit(44);
    }
    show_pid = with_pid;
}

void log_line(const char *format, ...)
{
    char line[512];
    time_t now = time(NULL);
    struct tm parts;
    va_list arguments;

    size_t length = strftime(line, sizeof line, "%m/%d %H:%M:%S ", gmtime_r(&now, &parts));
    if (show_pid)
        length += sprintf(line + length, "(pid:%d) ", getpid());
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    dprintf(log_fd, "%s\n", line);
}

void dprintf_dump_stack(void)
{
    void *frames[50];
    char head[128];

    int count = backtrace(frames, 50);
    int length = snprintf(head, sizeof head, "Stack dump for process %d at timestamp %ld (%d frames)\n",
                          getpid(), (long)time(NULL), count);
    if (write(log_fd, head, length) == length)
        backtrace_symbols_fd(frames, count, log_fd);
}

/* Returning repeats the fault, which by then has its default action. */
static void on_crash(int number)
{
    dprintf_dump_stack();
    signal(number, SIG_DFL);
}

void log_dump_stack_on_crash(void)
{
    void *frame;

    backtrace(&frame, 1); /* its first call loads a library, which a handler must not do */
    signal(SIGSEGV, on_crash);
    signal(SIGBUS, on_crash);
    signal(SIGABRT, on_crash);
}
