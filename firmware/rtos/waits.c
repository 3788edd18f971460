/* A task for each way of waiting. "reporter" prints what the kernel says of them, then spins. */
#include "common.h"

#define TOP (configMAX_PRIORITIES - 1)

QueueHandle_t inbox;
static SemaphoreHandle_t doorbell;
EventGroupHandle_t flags;
struct {
    int speed;
    SemaphoreHandle_t locks[2];
} bus;
volatile uint32_t spins, must_crash;
/* The application's own, with the names of the kernel's. */
static volatile uint32_t xTickCount = 7, xStart = 7;

static TaskHandle_t tasks[12];
static unsigned task_count;

SEPARATE static void await_message(int channel)
{
    volatile int attempt = channel + 1;
    uint32_t message;
    xQueueReceive(inbox, &message, portMAX_DELAY);
    spins = attempt;
}

static void receiver(void *unused)
{
    for (;;)
        await_message(41);
}

static void sender(void *unused)
{
    QueueHandle_t outbox = xQueueCreate(2, sizeof(uint32_t));
#if configQUEUE_REGISTRY_SIZE
    vQueueAddToRegistry(outbox, "outbox");
#endif
    for (uint32_t message = 0;; message++)
        xQueueSend(outbox, &message, A_LONG_TIME);
}

static void porter(void *unused)
{
    for (;;)
        xSemaphoreTake(doorbell, portMAX_DELAY);
}

static void holder(void *unused)
{
    xSemaphoreTakeRecursive(bus.locks[1], portMAX_DELAY);
    for (;;)
        vTaskDelay(A_LONG_TIME);
}

static void waiter(void *unused)
{
    while (uxSemaphoreGetCount(bus.locks[1]))
        vTaskDelay(1);
    for (;;)
        xSemaphoreTakeRecursive(bus.locks[1], portMAX_DELAY);
}

static void watcher(void *unused)
{
    xEventGroupSetBits(flags, 0x1);
    for (;;)
        xEventGroupWaitBits(flags, 0x5, pdTRUE, pdTRUE, portMAX_DELAY);
}

static void notified(void *unused)
{
    for (;;)
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
}

static void paused(void *unused)
{
    for (;;)
        vTaskSuspend(NULL);
}

static void finished(void *unused)
{
    vTaskDelete(NULL);
}

/* Register N holds 16 + N when it is preempted. */
__attribute__((naked)) static void marked(void *unused)
{
    __asm volatile(".syntax unified\n"
                   ".irp n, 8, 9, 10, 11, 12\n movs r0, #16 + \\n\n mov r\\n, r0\n .endr\n"
#ifdef __ARM_FP
                   ".irp n, 0, 15, 16, 31\n movs r0, #16 + \\n\n vmov s\\n, r0\n .endr\n"
#endif
                   ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n movs r\\n, #16 + \\n\n .endr\n"
                   "sub sp, #4\n" /* so that the core must pad the exception frame */
                   "b .");
}

static void print_field(uint32_t number)
{
    char digits[10];
    int length = 0;
    do
        digits[length++] = '0' + number % 10;
    while (number /= 10);
    board_putc(' ');
    while (length)
        board_putc(digits[--length]);
}

static void print_task(const char *name, eTaskState state, UBaseType_t priority, uint32_t words)
{
    board_print("task ");
    board_print(name);
    print_field(state);
    print_field(priority);
    print_field(words * sizeof(StackType_t));
    board_print("\n");
}

static void report(void)
{
#if configUSE_TRACE_FACILITY
    static TaskStatus_t all[16];
    for (TaskStatus_t *each = all + uxTaskGetSystemState(all, 16, NULL); each-- != all;)
        print_task(each->pcTaskName, eTaskGetState(each->xHandle), each->uxCurrentPriority,
                   each->usStackHighWaterMark);
#else
    for (TaskHandle_t *each = tasks; each != tasks + task_count; each++) {
        uint32_t words = 0;
#if INCLUDE_uxTaskGetStackHighWaterMark
        words = uxTaskGetStackHighWaterMark(*each);
#endif
        print_task(pcTaskGetName(*each), eTaskGetState(*each), uxTaskPriorityGet(*each), words);
    }
#endif
    board_print("heap");
    print_field(xPortGetFreeHeapSize());
    print_field(xPortGetMinimumEverFreeHeapSize());
    board_print("\nreported\n");
}

SEPARATE static void spin(void)
{
    while (!must_crash)
        spins += xTickCount + xStart;
    if (must_crash == 1) /* a way to return, or Clang would not keep the return address */
        __builtin_trap();
}

static void reporter(void *unused)
{
    vPortFree(pvPortMalloc(100));
    /* By then the others have all had their turn, however slow the emulator is. */
    while (eTaskGetState(tasks[4]) != eBlocked || uxTaskPriorityGet(tasks[3]) != TOP)
        vTaskDelay(5);
    vTaskDelay(5);
    report();
    spin();
    spins = 0;
}

int main(void)
{
    inbox = xQueueCreate(4, sizeof(uint32_t));
    doorbell = xSemaphoreCreateBinary();
    flags = xEventGroupCreate();
    bus.locks[1] = xSemaphoreCreateRecursiveMutex();
    tasks[task_count++] = start(receiver, "receiver", 3);
    tasks[task_count++] = start(sender, "sender", 3);
    tasks[task_count++] = start(porter, "porter", 3);
    tasks[task_count++] = start(holder, "holder", 2);
    tasks[task_count++] = start(waiter, "waiter", TOP);
    tasks[task_count++] = start(watcher, "watcher", 3);
    tasks[task_count++] = start(notified, "notified", 3);
    tasks[task_count++] = start(paused, "paused", 3);
    tasks[task_count++] = start(finished, "finished", 3);
    tasks[task_count++] = start(marked, "marked", 1);
    xTaskCreate(reporter, "reporter", 2 * STACK_WORDS, NULL, 2, &tasks[task_count++]);
    vTaskStartScheduler();
}
