#include "forest/kernels.h"

#include "forest/ways/add.h"
#include "forest/ways/descend.h"
#include "forest/ways/divide.h"
#include "forest/ways/numbers.h"
#include "forest/ways/prices.h"
#include "forest/ways/prune.h"
#include "forest/ways/sweep.h"

namespace bitmill::BITMILL_ISA {

extern const forest::Kernels kForestKernels{
    ways::bin_numbers, ways::descend_row, ways::descend_block,       ways::divide,
    ways::prune,       ways::sweep,       ways::add_branches<float>, ways::add_branches<double>,
    ways::kPrices};

}  // namespace bitmill::BITMILL_ISA
