/* Has no WFI, so that the built-in core runs it with no hook but those it always has. */
#include "cases.h"

static volatile uint32_t taken;

void PendSV_Handler(void) { taken++; }

static void pend_repeatedly(void)
{
    uint32_t late = 0;
    for (uint32_t count = 1; count <= 100; count++) {
        ICSR = 1 << 28;
        BARRIER();
        late += taken != count;
    }
    say("late=%lu", late);
}

MAIN(CASE(pend_repeatedly))
