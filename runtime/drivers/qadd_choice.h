// Which arithmetic a quantised add takes. templates/qadd.c.j2 states each.
#ifndef UK_QADD_CHOICE_H
#define UK_QADD_CHOICE_H

#include "signatures.h"

// Cheapest first. Each keeps the error bound wherever the one before it does.
enum { UK_QADD_FIXED, UK_QADD_SPLIT, UK_QADD_DOUBLE };

// Where an operand's scale is a whole number of 256ths of the result's, but not a whole multiple, many
// sums are exact ties, which float32 products would blur. This restates such scales as their ratios.
void uk_qadd_keep_ties(uk_map_params *params);

// The cheapest that is within 0.6 of the real sum.
int uk_qadd_bounded(const uk_map_params *params);

// The cheapest that also agrees with ONNX's float32 arithmetic: on every exact tie, and on all but
// 0.1% of the results for any independent operands that grow rarer away from their zero points.
int uk_qadd_strategy(const uk_map_params *params, int is_signed);

#endif
