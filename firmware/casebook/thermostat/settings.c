#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app.h"

static const char *const stored[] = {"name=hallway", "setpoint=2050", "report=100"};
static settings_t settings;
uint8_t crc_table[256];

static void build_crc_table(void)
{
    for (unsigned value = 0; value < sizeof crc_table; value++)
        crc_table[value] = (uint8_t)(value << 1 ^ (value & 0x80 ? 0x07 : 0));
}

static void raise_alarm(int32_t temperature)
{
    printf("alarm: %ld\r\n", temperature);
}

__attribute__((noinline)) static void parse_line(const char *text)
{
    char line[24];
    strlcpy(line, text, sizeof line);
    char *value = strchr(line, '=');
    *value++ = '\0';
    if (!strcmp(line, "name"))
        strlcpy(settings.name, value, sizeof settings.name);
    else if (!strcmp(line, "setpoint"))
        settings.setpoint = atoi(value);
    else if (!strcmp(line, "report"))
        settings.report_ms = (uint32_t)atoi(value);
}

settings_t *settings_load(void)
{
    build_crc_table();
    for (size_t at = 0; at < sizeof stored / sizeof *stored; at++)
        parse_line(stored[at]);
    settings.on_alarm = raise_alarm;
    return &settings;
}
