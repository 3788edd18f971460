/* A display that takes SPI mode 0, driven by hand on port B. */
#include "app.h"

enum { CS = 12, SCK = 13, MOSI = 15 };

static void pause(void)
{
    for (volatile int turn = 0; turn < 10; turn++) {
    }
}

static void send(uint8_t byte)
{
    for (int bit = 7; bit >= 0; bit--) {
        pin_write(GPIOB, MOSI, byte >> bit & 1);
        pause();
        pin_write(GPIOB, SCK, 1);
        pause();
        pin_write(GPIOB, SCK, 0);
    }
}

void display_init(void)
{
    RCC->APB2ENR |= IOPBEN;
    pin_write(GPIOB, CS, 1);
    pin_init(GPIOB, CS, PIN_OUTPUT);
    pin_init(GPIOB, SCK, PIN_OUTPUT);
    pin_init(GPIOB, MOSI, PIN_OUTPUT);
}

void display_show(int32_t temperature)
{
    pin_write(GPIOB, CS, 0);
    send(0xA5);
    send((uint8_t)(temperature / 100));
    send((uint8_t)(temperature % 100));
    pause();
    pin_write(GPIOB, CS, 1);
}
