// Works for ever on C++'s kinds of variable.
#include <cstdint>

#define SEPARATE __attribute__((noinline))

volatile uint32_t sink;

namespace plant {

enum class State : uint8_t { idle, running = 4 };
int capacity = 12;

namespace {
volatile int hidden = 9;
}

struct Named {
    const char *name = "pump";
    int id = 3;
};

struct Counted {
    static int instances;
    static constexpr int most = 8;
    unsigned uses = 0;
};
int Counted::instances = 2;

template <typename T, int N> struct Ring {
    T items[N] = {};
    unsigned head = 0;

    T put(const T &item)
    {
        T old = items[head];
        items[head] = item;
        head = (head + 1) % N;
        return old;
    }
};

class Pump : public Named, public Counted {
public:
    virtual int run(int &litres, State wanted);

    State state = State::idle;
    Ring<int16_t, 4> history;
};

SEPARATE int measure(const Named &what, int litres)
{
    int reading = what.id * litres + hidden;
    sink = reading;
    return reading;
}

SEPARATE int Pump::run(int &litres, State wanted)
{
    int before = litres;
    state = wanted;
    uses += instances;
    litres += measure(*this, capacity);
    return history.put(static_cast<int16_t>(before)) + most;
}

struct Shared {
    int level = 61;
};
struct Left : virtual Shared {
    int side = 1;
};
struct Right : virtual Shared {
    int side = 2;
};
struct Tank : Left, Right {
    int volume = 500;
};

} // namespace plant

plant::Pump pump;
plant::Tank tank;
plant::Pump *volatile chosen = &pump;
int flow = 5;

SEPARATE int fill(plant::Left &left, int amount)
{
    auto add = [&left, amount](int more) { return left.level + amount + plant::measure(pump, more); };
    int first = add(1);
    return first + add(first & 7);
}

extern "C" SEPARATE void round_done(unsigned round)
{
    sink = round;
}

int main()
{
    for (unsigned round = 1;; round++) {
        int litres = round % 100 + flow;
        sink = chosen->run(litres, round & 1 ? plant::State::running : plant::State::idle);
        sink = fill(tank, litres);
        round_done(round);
    }
}
