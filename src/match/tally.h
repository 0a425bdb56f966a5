/* Counting the work inside a byte step that grows with the text or the grammar. The machine's
 * headers count nothing by default. A file whose machines all belong to readers includes this
 * first, and the work is then taken from the reader's work_left, which lies right after. */
#ifndef TKS_MATCH_TALLY_H
#define TKS_MATCH_TALLY_H

#include "machine/machine.h"

#define TKS_TALLY(m, comparisons) ((void)(*(int64_t *)((tks_machine *)(m) + 1) -= (comparisons)))

#endif
