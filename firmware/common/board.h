/* What a test program may ask of any board. The start-up code has called board_init() already. */
#ifndef BOARD_H
#define BOARD_H

#ifdef __cplusplus
extern "C" {
#endif

void board_init(void);
void board_putc(char c);
void board_print(const char *text);
/* The next received byte, or -1 when there is none. */
int board_getc(void);

#ifdef __cplusplus
}
#endif

#endif
