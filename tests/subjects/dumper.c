/* A test fixture that catches its own fault, dumps its stack and exits. */
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

static volatile int *volatile nowhere;

void on_fault(int number)
{
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, 32), STDERR_FILENO);
    _exit(1);
}

int read_nothing(void) { return *nowhere; }
int serve(void) { return read_nothing() + 1; }

int main(void)
{
    signal(SIGSEGV, on_fault);
    return serve() + 1;
}
