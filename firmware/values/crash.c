/* Faults on a line with several variables. */
#include <stdint.h>

struct device {
    volatile uint32_t status, data;
};

struct bus {
    struct device *devices[2];
};

struct bus the_bus = {{0, (struct device *)0x6F000000}};
volatile uint32_t reading;

__attribute__((noipa)) void sample(const struct bus *bus, int channel)
{
    reading = bus->devices[channel]->data; /* not the_bus */
}

int main(void)
{
    sample(&the_bus, 1);
}
