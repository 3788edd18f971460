/* Every kind of type that the value tests look at. */
#ifndef KINDS_H
#define KINDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SEPARATE __attribute__((noinline))

enum mode { MODE_OFF, MODE_SLOW, MODE_FAST, MODE_BROKEN = -3 };
enum flags { FLAG_READY = 1, FLAG_BUSY = 2, FLAG_ERROR = 8 };

typedef struct {
    uint8_t number;
    enum mode mode;
    unsigned pull : 2;
    int trim : 5;
    unsigned speed : 11;
} pin_t;

struct config {
    char name[12];
    pin_t pins[3];
    union {
        uint32_t word;
        struct {
            uint16_t low, high;
        };
    };
    float gain;
    double offset;
    int64_t total;
    bool enabled;
    enum flags flags;
    int (*filter)(int);
    struct config *next;
};

struct __attribute__((packed)) header {
    uint8_t kind : 3;
    uint32_t length : 31;
    int64_t stamp : 40;
};

struct packet {
    uint16_t length;
    uint8_t payload[];
};

struct point {
    int x, y;
};

struct queue;
extern struct queue *const queue;
extern volatile uint32_t sink;

int queue_put(struct queue *into, int item);
int scaled(int number, int factor);

#endif
