// No loop in the ways branches on a row's values, so the cache misses of many lanes overlap.
#include "forest/kernels.h"

#include "forest/ways/add.h"
#include "forest/ways/descend.h"
#include "forest/ways/divide.h"
#include "forest/ways/numbers.h"
#include "forest/ways/prices.h"
#include "forest/ways/prune.h"
#include "forest/ways/sweep.h"

BITMILL_KERNEL_BEGIN

extern const forest::Kernels kForestKernels{
    ways::bin_numbers, ways::descend_row, ways::descend_block,       ways::divide,
    ways::prune,       ways::sweep,       ways::add_branches<float>, ways::add_branches<double>,
    ways::kPrices};

BITMILL_KERNEL_END
