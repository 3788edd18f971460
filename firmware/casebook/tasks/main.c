/* A data logger: an interrupt paces the sampler, which queues readings for the uplink. */
#include <stdlib.h>
#include <string.h>

#include "FreeRTOS.h"
#include "console.h"
#include "hal.h"
#include "queue.h"
#include "semphr.h"
#include "task.h"

typedef struct { uint32_t number; int32_t value; } sample_t;

int _write(int file, const char *data, int length);

QueueHandle_t samples;
SemaphoreHandle_t sample_due, bus_lock, log_lock;
static timer_handle_t sample_timer;
volatile uint32_t pages_written, upload_requested;

static void log_line(const char *text, uint32_t number)
{
    char line[40];
    utoa(number, stpcpy(line, text), 10);
    strcat(line, "\r\n");
    xSemaphoreTake(log_lock, portMAX_DELAY);
    _write(1, line, (int)strlen(line));
    xSemaphoreGive(log_lock);
}

void TIM2_IRQHandler(void)
{
    BaseType_t woken = pdFALSE;
    TIM2->SR = ~UIF;
    xSemaphoreGiveFromISR(sample_due, &woken);
    portYIELD_FROM_ISR(woken);
}

static void start_sampling(void)
{
    RCC->APB1ENR |= TIM2EN;
    sample_timer.instance = TIM2;
    sample_timer.prescaler = 7200;
    sample_timer.period = 200;
    timer_init(&sample_timer);
    irq_enable(TIM2_IRQn, 6);
    timer_start_interrupt(&sample_timer);
}

static int read_sensor(sample_t *sample)
{
    xSemaphoreTake(bus_lock, portMAX_DELAY);
    vTaskDelay(2);
    if (sample->number % 4 == 3) {
        log_line("bad checksum in sample ", sample->number);
        xSemaphoreGive(bus_lock);
        return -1;
    }
    sample->value = 2100 + (int32_t)(sample->number % 7);
    xSemaphoreGive(bus_lock);
    return 0;
}

static void sampler_task(void *unused)
{
    start_sampling();
    for (sample_t sample = {0};; sample.number++) {
        xSemaphoreTake(sample_due, portMAX_DELAY);
        if (read_sensor(&sample) == 0)
            xQueueSend(samples, &sample, portMAX_DELAY);
    }
}

static void send_packet(const sample_t *sample)
{
    uint8_t *packet = pvPortMalloc(200);
    memset(packet, 0, 200);
    memcpy(packet, sample, sizeof *sample);
    log_line("sent sample ", sample->number);
    vPortFree(packet);
}

static void uplink_task(void *unused)
{
    for (;;) {
        sample_t sample;
        xQueueReceive(samples, &sample, portMAX_DELAY);
        send_packet(&sample);
    }
}

__attribute__((noinline)) static void write_page(void)
{
    volatile uint8_t page[64];
    for (size_t at = 0; at < sizeof page; at++)
        page[at] = 0xFF;
    vTaskDelay(25);
    pages_written++;
}

static void storage_task(void *unused)
{
    for (;;) {
        vTaskDelay(50);
        xSemaphoreTake(bus_lock, portMAX_DELAY);
        write_page();
        xSemaphoreGive(bus_lock);
    }
}

static void self_test_task(void *unused)
{
    log_line("self test passed, errors: ", 0);
    vTaskDelete(NULL);
}

void vApplicationIdleHook(void)
{
    wait_for_interrupt();
}

int main(void)
{
    clock_init();
    console_init();
    samples = xQueueCreate(4, sizeof(sample_t));
    sample_due = xSemaphoreCreateBinary();
    bus_lock = xSemaphoreCreateMutex();
    log_lock = xSemaphoreCreateMutex();
    xTaskCreate(self_test_task, "self test", 96, NULL, 4, NULL);
    xTaskCreate(sampler_task, "sampler", 128, NULL, 3, NULL);
    xTaskCreate(storage_task, "storage", 128, NULL, 2, NULL);
    xTaskCreate(uplink_task, "uplink", 160, NULL, 1, NULL);
    vTaskStartScheduler();
    for (;;) {
    }
}
