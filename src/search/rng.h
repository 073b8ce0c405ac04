/* SplitMix64 (Steele, Lea and Flood 2014). It is a hashed counter, so a new stream for each trial
 * costs nothing. */
#pragma once

#include <glib.h>
#include <math.h>

typedef struct {
    guint64 counter;
} Rng;

/* One to one, and each bit of the result depends on all of `bits`. */
static inline guint64 rng_mix(guint64 bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static inline guint64 rng_bits(Rng *rng)
{
    rng->counter += 0x9e3779b97f4a7c15;
    return rng_mix(rng->counter);
}

static inline Rng rng_stream(guint64 seed, guint64 stream)
{
    return (Rng){rng_mix(rng_bits(&(Rng){seed}) + stream)};
}

/* From 0 up to, but never, 1. */
static inline double rng_unit(Rng *rng)
{
    return (double)(rng_bits(rng) >> 11) * 0x1p-53;
}

/* Mean 0, variance 1 and close to normal: the sum of the four quarters of one draw. */
static inline double rng_bell(Rng *rng)
{
    guint64 bits = rng_bits(rng);
    guint64 sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum / 0xffff - 2) * sqrt(3);
}
