/* A second unit: it defines what the first sees as opaque, and has a static of the same name. */
#include "kinds.h"

struct queue {
    int items[4];
    unsigned head;
};

static struct queue the_queue = {{10, 20, 30, 40}, 0};
struct queue *const queue __attribute__((used)) = &the_queue;
static volatile int count = 200;

SEPARATE int queue_put(struct queue *into, int item)
{
    static volatile unsigned calls = 7;
    unsigned slot = into->head++ % 4;
    int old = into->items[slot];
    into->items[slot] = item;
    calls++;
    count++;
    return old;
}

SEPARATE int scaled(int number, int factor)
{
    int product = number * factor;
    sink = product;
    return queue_put(queue, product) + 1;
}
