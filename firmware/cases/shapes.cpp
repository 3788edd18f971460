// Names that need their namespaces and classes.
#include "cases.h"

namespace motor {

template <typename T> struct Register {
    SEPARATE T read(const volatile T *address) const
    {
        return *address; /* guilty: in_method */
    }
};

class Driver {
public:
    void poll();
    static int instances;

private:
    Register<int> status;
};

int Driver::instances = 3;

SEPARATE void Driver::poll()
{
    sink = status.read(reinterpret_cast<int *>(UNMAPPED)) + instances;
}

} // namespace motor

extern "C" CASE(healthy)
{
    motor::Driver().poll();
    NO_TAIL_CALL();
}
