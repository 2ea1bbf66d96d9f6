#ifndef LITEGPU_COMMON_CODEGEN_CONSTANT_BINDINGS_H_
#define LITEGPU_COMMON_CODEGEN_CONSTANT_BINDINGS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/codegen/packed_constants.h"

namespace litegpu {

// Where a dispatch's constants go. The first binding holds the small ones together. Weights have
// one each, so that all dispatches that read them share one copy, whatever else those read.
class ConstantBindings {
 public:
  struct Place {
    size_t binding;
    int64_t first_element;
  };

  // Weights beyond the first `most_apart` join the small constants.
  explicit ConstantBindings(int most_apart) : most_apart_(most_apart) {}

  Place Add(StoredMatrix matrix);
  const std::vector<PackedConstants>& all() const { return all_; }

 private:
  int most_apart_;
  std::vector<PackedConstants> all_ = {PackedConstants()};
};

}  // namespace litegpu

#endif  // LITEGPU_COMMON_CODEGEN_CONSTANT_BINDINGS_H_
