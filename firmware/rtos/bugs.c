/* Bugs of RTOS firmware. The console chooses one by name; a "+" before the name runs its fix. */
#include <string.h>

#include "common.h"

#define NVIC_ISER (*(volatile uint32_t *)0xE000E100)
#define NVIC_IPR ((volatile uint8_t *)0xE000E400)
#define SYST_CSR (*(volatile uint32_t *)0xE000E010)

SemaphoreHandle_t spi_lock, log_lock, data_ready;
static int is_fixed;
volatile uint32_t sink, is_settled;

static void rest(void)
{
    is_settled = 1;
    for (;;)
        vTaskDelay(A_LONG_TIME);
}

SEPARATE static void use_both(SemaphoreHandle_t first, SemaphoreHandle_t second)
{
    xSemaphoreTake(first, portMAX_DELAY);
    vTaskDelay(3);
    is_settled = 1;
    xSemaphoreTake(second, portMAX_DELAY); /* the second take */
    xSemaphoreGive(second);
    xSemaphoreGive(first);
}

static void logger(void *unused)
{
    for (;;) {
        use_both(is_fixed ? spi_lock : log_lock, is_fixed ? log_lock : spi_lock);
        vTaskDelay(1);
    }
}

static void deadlock(void)
{
    start(logger, "logger", 2);
    for (;;) {
        use_both(spi_lock, log_lock);
        vTaskDelay(1);
    }
}

static void retake(void)
{
    for (;;) {
        xSemaphoreTake(spi_lock, portMAX_DELAY);
        if (is_fixed)
            xSemaphoreGive(spi_lock);
        is_settled = 1;
        vTaskDelay(1);
    }
}

static void worker(void *unused)
{
    xSemaphoreTake(spi_lock, portMAX_DELAY);
    if (is_fixed)
        xSemaphoreGive(spi_lock);
    for (;;)
        vTaskDelay(A_LONG_TIME);
}

static void outlive_worker(void (*stop)(TaskHandle_t))
{
    stop(start(worker, "worker", 3));
    is_settled = 1;
    xSemaphoreTake(spi_lock, portMAX_DELAY);
}

static void deleted(void)
{
    outlive_worker(vTaskDelete);
}

static void suspended(void)
{
    outlive_worker(vTaskSuspend);
}

static void blinker(void *unused)
{
    for (;;)
        vTaskDelay(2);
}

static void poll(void)
{
    is_settled = 1;
    for (;;) {
        sink++;
        if (is_fixed)
            vTaskDelay(1);
    }
}

static void starve(void)
{
    start(blinker, "blinker", 1);
    vTaskDelay(5);
    poll();
}

static void finished(void *unused)
{
    vTaskDelete(NULL);
}

static void unfreed(void)
{
    start(finished, "finished", 3);
    poll();
}

static void spinner(void *unused)
{
    for (;;) {
    }
}

/* Correct: equals that never block take turns, and look the same each time. */
static void take_turns(void)
{
    start(spinner, "left", 1);
    start(spinner, "right", 1);
}

SEPARATE static void fill_buffer(unsigned bytes)
{
    volatile uint8_t buffer[bytes];
    for (unsigned at = 0; at < bytes; at++)
        buffer[at] = 0;
}

static void parser(void *bytes)
{
    fill_buffer((unsigned)bytes);
    rest();
}

static void start_parser(unsigned bytes)
{
    /* An overflow lands here, and harms nothing. */
    sink = (uint32_t)pvPortMalloc(256);
    xTaskCreate(parser, "parser", is_fixed ? 256 : 128, (void *)bytes, 3, NULL);
}

static void tight_stack(void)
{
    start_parser(464);
}

static void overflow(void)
{
    start_parser(600);
}

void vApplicationStackOverflowHook(TaskHandle_t task, char *name)
{
    for (;;) {
    }
}

static void overrun(void)
{
    char *text = pvPortMalloc(40);
    sink = (uint32_t)pvPortMalloc(16);
    memset(text, 'A', is_fixed ? 40 : 48);
}

static void use_after_free(void)
{
    volatile uint32_t *node = pvPortMalloc(32);
    sink = (uint32_t)pvPortMalloc(16);
    vPortFree((void *)node);
    if (!is_fixed)
        node[-2] = 0x40004000;
}

static void leak(void)
{
    for (int round = 0; round < 100; round++) {
        void *message = pvPortMalloc(500);
        if (is_fixed)
            vPortFree(message);
    }
}

SEPARATE static void on_sample(void)
{
    xSemaphoreGiveFromISR(data_ready, NULL);
}

void IRQ0_Handler(void)
{
    sink++;
    on_sample();
}

/* It may be as urgent as it likes, since it leaves the kernel alone. */
void IRQ1_Handler(void)
{
    sink++;
}

SEPARATE static void on_timer(int timer)
{
    if (timer == 3)
        xSemaphoreGiveFromISR(data_ready, NULL);
    sink++;
}

void IRQ2_Handler(void)
{
    on_timer(2);
}

void IRQ3_Handler(void)
{
    on_timer(3);
}

static void urgent(void)
{
    NVIC_IPR[0] = is_fixed ? 0x60 : 0x40;
    NVIC_IPR[3] = 0x60;
    NVIC_ISER = 0xF;
}

static void critical(void)
{
    taskENTER_CRITICAL();
    if (is_fixed)
        taskEXIT_CRITICAL();
    poll();
}

static void locked(void)
{
    vTaskSuspendAll();
    if (is_fixed)
        xTaskResumeAll();
    poll();
}

static void timer_off(void)
{
    if (!is_fixed)
        SYST_CSR = 0;
}

static void wild_write(void)
{
    uint32_t *task = (uint32_t *)start(worker, "victim", 3);
    start(worker, "bystander", 3);
    if (!is_fixed)
        memset(task, 0x5A, 48);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(deadlock),   CASE(retake),      CASE(deleted),  CASE(suspended), CASE(starve),
    CASE(unfreed),    CASE(take_turns),  CASE(overflow), CASE(overrun),   CASE(use_after_free),
    CASE(leak),       CASE(tight_stack), CASE(urgent),   CASE(critical),  CASE(locked),
    CASE(timer_off),  CASE(wild_write),
};

static void sensor(void *name)
{
    for (unsigned at = 0; at < sizeof cases / sizeof *cases; at++)
        if (!strcmp(name, cases[at].name))
            cases[at].run();
    rest();
}

int main(void)
{
    static char line[24];
    board_print("which case?\n");
    for (char *end = line; end < line + sizeof line - 1;) {
        int typed = board_getc();
        if (typed == '\r' || typed == '\n')
            break;
        if (typed > 0)
            *end++ = (char)typed;
    }
    is_fixed = line[0] == '+';
    spi_lock = xSemaphoreCreateMutex();
    log_lock = xSemaphoreCreateMutex();
    data_ready = xSemaphoreCreateBinary();
    xTaskCreate(sensor, "sensor", 2 * STACK_WORDS, line + is_fixed, 2, NULL);
    if (!strcmp(line + is_fixed, "no_room"))
        sink = (uint32_t)pvPortMalloc(xPortGetFreeHeapSize() - (is_fixed ? 1000 : 200));
    vTaskStartScheduler();
    is_settled = 1;
}
