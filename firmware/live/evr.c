/* A stand-in for Arm's Event Recorder: its layout, without its locking. Commands come by UART. */
#include "commands.h"

#define RECORDS 32u
#define FIRST (1u << 24)
#define LAST (1u << 25)
#define VALID (1u << 27)
#define TOP (1u << 31)
#define SIGNATURE 0xE1A5276Bu
#define TIMER_HZ 1000u
#define KEPT __attribute__((section(".noinit"), aligned(4)))

static volatile uint32_t ring[RECORDS][4] KEPT;
static volatile struct {
    uint16_t state, info_crc;
    uint32_t index, written, dumped, timer_overflows, timer_hz, last_ticks, starts, signature;
} status KEPT;

const struct {
    uint32_t protocol, records;
    volatile void *ring, *filter, *status;
    uint32_t timer;
} EventRecorderInfo = {0x01010001, RECORDS, ring, NULL, &status, 0};

void SysTick_Handler(void)
{
    status.last_ticks++;
}

static void record(uint32_t info, uint32_t ticks, uint32_t first, uint32_t second)
{
    const uint32_t words[] = {ticks, first, second};
    volatile uint32_t *slot = ring[status.index % RECORDS];
    uint32_t toggle = ~slot[3] & TOP;
    info |= VALID | toggle | (status.index++ / RECORDS % 16) << 20;
    for (int at = 0; at < 3; at++) {
        slot[at] = (words[at] & ~TOP) | toggle;
        info |= (words[at] >> 31) << (28 + at);
    }
    slot[3] = info;
}

static void two_values(uint32_t id, uint32_t first, uint32_t second)
{
    record(id | FIRST | LAST, status.last_ticks, first, second);
}

/* Of more than eight bytes. */
static void long_text(uint32_t id, const char *text)
{
    uint32_t ticks = status.last_ticks, left = strlen(text);
    for (uint32_t part = 0; left; part++) {
        uint32_t words[2] = {0}, length = left < 8 ? left : 8;
        memcpy(words, text + 8 * part, length);
        left -= length;
        uint32_t info = !part ? id | FIRST : left ? 0xFF00 | part : length << 8 | part | LAST;
        record(info, ticks, words[0], words[1]);
    }
}

static void initialise(void)
{
    uint16_t crc = 0xFFFF;
    for (unsigned bit = 0; bit < 8 * sizeof EventRecorderInfo; bit++) {
        unsigned next = ((const uint8_t *)&EventRecorderInfo)[bit / 8] >> (7 - bit % 8) & 1;
        crc = (uint16_t)(crc << 1) ^ (crc >> 15 != next ? 0x1021 : 0);
    }
    if (status.signature != SIGNATURE || status.info_crc != crc) {
        memset((void *)ring, 0, sizeof ring);
        memset((void *)&status, 0, sizeof status);
    }
    status.info_crc = crc;
    status.timer_hz = TIMER_HZ;
    status.signature = SIGNATURE;
    two_values(0xFF00, ++status.starts, TIMER_HZ);
}

static void obey(const char *command)
{
    if (is(command, "overrun")) {
        for (uint32_t number = 0; number < 100; number++)
            two_values(0x0A03, number, 0);
    } else if (is(command, "reboot")) {
        reboot();
    } else {
        long_text(0x0A02, command);
        two_values(0xEF00, (uint32_t) "motor.c", 42);
        long_text(0xFE00, "from printf\n");
    }
}

int main(void)
{
    initialise();
    two_values(0x0A01, 0x80000001, VERSION[0] - '0');
    serve_uart(obey);
}
