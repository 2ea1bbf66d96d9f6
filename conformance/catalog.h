#ifndef LITEGPU_CONFORMANCE_CATALOG_H_
#define LITEGPU_CONFORMANCE_CATALOG_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace litegpu::conformance {

// A case, before it is parsed.
struct Entry {
  std::string text;
  // The row and column of the summary.
  std::string op;
  std::string type;
  bool quick = false;
};

// The product of a grid's parameters: `A=1|2 B=x|y : text with $A and $B`.
std::vector<std::string> ExpandRow(absl::string_view row);
Entry EntryOf(std::string text, bool quick);
// Every case: the grids, each variant's corners, and random graphs.
std::vector<Entry> Catalog(uint64_t seed);

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_CATALOG_H_
