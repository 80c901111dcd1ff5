// How an operation picks its variant.
#ifndef UKERN_CHOICE_H
#define UKERN_CHOICE_H

#include "ukern_kernels.h"

typedef enum { UKERN_UNABLE, UKERN_ABLE, UKERN_SUITED } ukern_fit;
typedef ukern_fit ukern_fit_fn(const ukern_variant *variant, const void *call);

// `given` if it is able. If that is NULL, the first suited variant, or else the first able one.
const ukern_variant *ukern_choose(const ukern_variant *given, ukern_fit_fn *fit, const void *call);

#endif
