/* Waits three calls deep, with variables whose values follow from this file. It reads no input. */
#include <stdint.h>

#include "board.h"

#define SEPARATE __attribute__((noipa))

volatile uint32_t is_done;

SEPARATE static int filter(int channel, uint32_t rate_hz)
{
    int offset = -4 * channel;
    uint8_t gain = channel + 4;
    uint32_t total = rate_hz * 3;
    board_print("waiting\n");
    while (!is_done) {
    }
    return (total + offset) * gain / rate_hz + channel;
}

SEPARATE static int sample(int count)
{
    int attempt = count + 1;
    return filter(3, 8000) * attempt + count;
}

SEPARATE static int measure(void)
{
    return sample(41) + 1;
}

int main(void)
{
    is_done = measure();
}
