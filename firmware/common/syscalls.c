/* What newlib needs: the standard streams are the UART, and the heap follows .bss. */
#include <errno.h>
#include <stddef.h>
#include <sys/stat.h>

#include "board.h"

#define STACK_RESERVE_BYTES 2048
/* Weak, so that a program can bring its own; used, so that link-time optimisation keeps it. */
#define SYSCALL __attribute__((weak, used))

extern char end[], _estack[];

SYSCALL void *__dso_handle;

SYSCALL int _write(int file, const char *data, int length)
{
    for (int i = 0; i < length; i++)
        board_putc(data[i]);
    return length;
}

SYSCALL int _read(int file, char *data, int length)
{
    int received;
    while ((received = board_getc()) < 0) {
    }
    *data = (char)received;
    return 1;
}

SYSCALL void *_sbrk(ptrdiff_t increment)
{
    static char *top = end;
    if (increment > _estack - top - STACK_RESERVE_BYTES) {
        errno = ENOMEM;
        return (void *)-1;
    }
    top += increment;
    return top - increment;
}

SYSCALL int _fstat(int file, struct stat *status)
{
    status->st_mode = S_IFCHR;
    return 0;
}

SYSCALL void _exit(int status)
{
    for (;;) {
    }
}

SYSCALL int _close(int file) { return -1; }
SYSCALL int _isatty(int file) { return 1; }
SYSCALL int _lseek(int file, int offset, int whence) { return 0; }
SYSCALL int _getpid(void) { return 1; }
SYSCALL int _kill(int process, int signal) { return -1; }
SYSCALL void _fini(void) {}
