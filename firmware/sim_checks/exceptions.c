/* Exceptions and faults of any Cortex-M3, for comparing the built-in core with QEMU's. */
#include "cases.h"

#define ENTRY_TO(function) \
    __asm volatile("mov r1, lr\n tst lr, #4\n ite eq\n mrseq r0, msp\n mrsne r0, psp\n b " #function)
/* Runs `setup`, then `instruction`, whose address the fault report is relative to. */
#define CULPRIT(setup, instruction) \
    __asm volatile("adr.w r0, 1f\n str r0, [%0]\n" setup "\n1:" instruction \
                   ::"l"(&culprit) : "r0", "r1", "r2", "lr", "cc", "memory")

enum { PC = 6, XPSR = 7 };

static volatile uint32_t culprit, ticks;
static uint64_t process_stack[128];
static void (*volatile on_svc)(uint32_t *frame, uint32_t exc_return);

__attribute__((used)) static void report_fault(uint32_t *frame, uint32_t exc_return)
{
    CCR &= ~(1 << 3); /* the library makes unaligned accesses */
    say("ipsr=%lu", SPECIAL(ipsr));
    say("cfsr=%lx", CFSR);
    say("hfsr=%lx", HFSR);
    say("return=%lx", exc_return & 0xF);
    if (CFSR & 1 << 15)
        say("bfar=%lx", BFAR);
    if (culprit)
        say("pc=%+ld", frame[PC] - culprit);
    if (culprit && frame[XPSR] & 0x0600FC00)
        say("it=%lx", frame[XPSR] & 0x0600FC00);
    finish();
}

__attribute__((used)) static void service(uint32_t *frame, uint32_t exc_return)
{
    if (on_svc)
        on_svc(frame, exc_return);
}

__attribute__((naked)) void HardFault_Handler(void) { ENTRY_TO(report_fault); }
__attribute__((naked)) void BusFault_Handler(void) { ENTRY_TO(report_fault); }
__attribute__((naked)) void UsageFault_Handler(void) { ENTRY_TO(report_fault); }
__attribute__((naked)) void SVC_Handler(void) { ENTRY_TO(service); }

static void pend(int irq)
{
    NVIC_ISPR = 1 << irq;
    BARRIER();
}

void IRQ0_Handler(void) { board_print("0 "); }
void IRQ2_Handler(void) { board_print("2 "); }
void NMI_Handler(void) { board_print("nmi "); }
void PendSV_Handler(void) { board_print("pendsv "); }
void SysTick_Handler(void) { ticks++; }

void IRQ1_Handler(void)
{
    board_print("1( ");
    pend(2);
    pend(0);
    say("icsr=%lx", ICSR & 0x1FF1FF);
    board_print(")1 ");
}

static void enable_interrupts(void)
{
    NVIC_PRIORITY[0] = 0x40;
    NVIC_PRIORITY[1] = 0x60;
    NVIC_PRIORITY[2] = 0x80;
    NVIC_ISER(0) = 7;
}

/* Calls `function` on the process stack. */
__attribute__((naked)) static void on_stack(void (*function)(void), void *top, uint32_t control)
{
    __asm volatile("msr psp, r1\n msr control, r2\n isb\n blx r0\n b .");
}

static void bus_read(void) { CULPRIT("mov r1, #0x70000000", "ldr r1, [r1, #4]"); }
static void bus_write(void) { CULPRIT("mov r1, #0x70000000", "strb r1, [r1, #1]"); }
static void undefined(void) { CULPRIT("", "udf #0"); }
static void undefined_after_hint(void) { CULPRIT("sev\n wfe", "udf #0"); }
static void coprocessor(void) { CULPRIT("", ".inst.w 0xEE100A10"); }
static void arm_state(void) { CULPRIT("bx r0\n .align 2", "nop"); }
static void masked_svc(void) { CULPRIT("cpsid i", "svc #0"); }
static void call(uint32_t address) { ((void (*)(void))((culprit = address) | 1))(); }
static void fetch_unmapped(void) { call(UNMAPPED); }
static void fetch_peripheral(void) { call(0x40000000); }
static void exc_return_in_thread(void) { call(0xFFFFFFF8); }

static void fault_in_it_block(void)
{
    CULPRIT("mov r1, #0x70000000\n cmp r1, r1\n itt eq", "ldreq r1, [r1]\n moveq r1, #0");
}

static void own_handler(void)
{
    SHCSR |= 1 << 17;
    bus_read();
}

static void divide(void)
{
    CULPRIT("movs r1, #0", "udiv r0, r0, r1");
    board_print("quiet ");
    SHCSR |= 1 << 18;
    CCR |= 1 << 4;
    BARRIER();
    CULPRIT("movs r1, #0", "sdiv r0, r0, r1");
}

static void unaligned(void)
{
    CULPRIT("", "ldr r1, [sp, #1]");
    board_print("quiet ");
    CCR |= 1 << 3;
    BARRIER();
    CULPRIT("", "ldr r1, [sp, #1]");
}

static void return_with(uint32_t exc_return) { __asm volatile("bx %0" ::"r"(exc_return)); }
static void return_badly(uint32_t *frame, uint32_t exc_return) { return_with(0xFFFFFFF5); }

static void return_to_lost_stack(uint32_t *frame, uint32_t exc_return)
{
    SET_SPECIAL(psp, UNMAPPED);
    return_with(0xFFFFFFFD);
}

static void svc_with(void (*handler)(uint32_t *, uint32_t))
{
    on_svc = handler;
    __asm volatile("svc #0" ::: "memory");
}

static void bad_return(void) { svc_with(return_badly); }
static void unstacking(void) { svc_with(return_to_lost_stack); }
static void trap(void) { __asm volatile("udf #0"); }
static void stacking(void) { on_stack(trap, (void *)UNMAPPED, 2); }

static void describe_frame(uint32_t *frame, uint32_t exc_return)
{
    say("return=%lx", exc_return & 0xF);
    say("padded=%lu", frame[XPSR] >> 9 & 1);
    say("misaligned=%lu", (uint32_t)frame % 8);
    say("control=%lu", SPECIAL(control));
    __asm volatile("cpsid i");
    say("primask=%lu", SPECIAL(primask));
    __asm volatile("cpsie i");
}

static void call_at_both_alignments(void)
{
    uint32_t moved;
    on_svc = describe_frame;
    __asm volatile("mov %0, sp\n svc #0\n sub sp, #4\n svc #0\n add sp, #4\n sub %0, sp, %0"
                   : "=&r"(moved)::"memory");
    say("moved=%lu", moved);
    say("control=%lu", SPECIAL(control));
    CULPRIT("movw r1, #0xED04\n movt r1, #0xE000", "ldr r1, [r1]");
}

static void unprivileged(void) { on_stack(call_at_both_alignments, process_stack + 128, 3); }

static void svc_in_it_block(void)
{
    uint32_t sum = 0;
    __asm volatile("cmp r0, r0\n itet eq\n svceq #0\n addne %0, #1\n addeq %0, #2\n adds %0, #4"
                   : "+l"(sum)::"cc");
    say("%lu", sum);
}

static void nesting(void)
{
    enable_interrupts();
    pend(1);
}

static void grouping(void)
{
    AIRCR = AIRCR_KEY | 5 << 8;
    nesting();
}

static void masks(void)
{
    enable_interrupts();
    SET_SPECIAL(basepri, 0x80);
    pend(2);
    pend(0);
    __asm volatile("cpsid i");
    SET_SPECIAL(basepri, 0);
    ICSR = 1u << 31 | 1 << 28;
    BARRIER();
    board_print("masked ");
    __asm volatile("cpsie i\n isb");
    board_print("open ");
}

static void moved_table(void)
{
    static void (*table[64])(void) __attribute__((aligned(256)));
    table[16] = NMI_Handler;
    VTOR = (uint32_t)table;
    enable_interrupts();
    pend(0);
}

static void start_ticks(uint32_t period)
{
    SYST_RVR = period - 1;
    SYST_CVR = 0;
    SYST_CSR = 7;
}

static void masked_sleep(void)
{
    __asm volatile("cpsid i");
    start_ticks(8000);
    __asm volatile("wfi");
    SYST_CSR = 0;
    say("%lu", ticks);
    __asm volatile("cpsie i\n isb");
    say("%lu", ticks);
}

static void interrupted_work(void)
{
    uint32_t steps = 0;
    start_ticks(1009);
    for (uint32_t start = 1; start < 1000; start++)
        for (uint32_t n = start; n != 1; steps++)
            __asm volatile("tst %0, #1\n itee eq\n lsreq %0, #1\n addne %0, %0, %0, lsl #1\n"
                           "addne %0, #1" : "+r"(n)::"cc");
    SYST_CSR = 0;
    say("%lu", steps);
    say("interrupted=%lu", ticks > 50);
}

MAIN(CASE(bus_read), CASE(bus_write), CASE(undefined), CASE(undefined_after_hint),
     CASE(coprocessor), CASE(arm_state), CASE(masked_svc), CASE(fetch_unmapped),
     CASE(fetch_peripheral), CASE(exc_return_in_thread), CASE(fault_in_it_block),
     CASE(own_handler), CASE(divide), CASE(unaligned), CASE(bad_return),
     CASE(unstacking), CASE(stacking), CASE(unprivileged), CASE(svc_in_it_block), CASE(nesting),
     CASE(grouping), CASE(masks), CASE(moved_table), CASE(masked_sleep), CASE(interrupted_work))
