#include "app.h"

class Filter {
public:
    virtual int32_t apply(int32_t sample) = 0;
};

class LowPass : public Filter {
public:
    explicit LowPass(int32_t weight) : weight_(weight), state_(2100) {}

    int32_t apply(int32_t sample) override
    {
        state_ += (sample - state_) / weight_;
        return state_;
    }

private:
    volatile int32_t weight_;
    int32_t state_;
};

static LowPass low_pass(4);
Filter *active_filter = &low_pass;

int32_t filter_apply(int32_t sample)
{
    return active_filter->apply(sample);
}
