/* Decodes a radio's frames. It is portable, and runs on any of the boards. */
#include <stdint.h>
#include <string.h>

#include "board.h"

/* A type, a 32-bit sender and a strength. */
__attribute__((aligned(4))) uint8_t received[8] = {0x01, 0x78, 0x56, 0x34, 0x12, 0x40};
volatile uint32_t last_sender;
volatile float strength_dbm;

__attribute__((noinline)) uint32_t frame_sender(const uint8_t *frame)
{
    uint32_t sender;
    memcpy(&sender, frame + 1, sizeof sender);
    return sender;
}

__attribute__((noinline)) void note_strength(uint8_t raw)
{
    strength_dbm = raw * 0.5f - 120.0f;
}

void handle_frame(const uint8_t *frame)
{
    last_sender = frame_sender(frame);
    note_strength(frame[5]);
}

int main(void)
{
    board_print("listening\r\n");
    handle_frame(received);
    board_print("frame handled\r\n");
    for (;;)
        __asm volatile("wfi");
}
