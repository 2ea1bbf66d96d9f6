#ifndef LITEGPU_CONFORMANCE_CASE_H_
#define LITEGPU_CONFORMANCE_CASE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/lowering/stage.h"
#include "delegate/model/attributes.h"

namespace litegpu::conformance {

inline constexpr char kBetweenSubgraphs[] = " // ";

// A small model with its inputs, read from one line of text. The file
// grids/README.md describes the notation.
struct Case {
  // A subgraph that the option `option` of a WHILE or IF names.
  struct Callee {
    size_t node;
    std::string option;
    std::shared_ptr<const Case> body;
  };

  static absl::StatusOr<Case> Parse(absl::string_view text, uint64_t seed);

  absl::StatusOr<Stage> Lower(bool int64 = true) const;
  bool Has(absl::string_view directive) const { return directives.contains(directive); }

  Subgraph subgraph;
  // Each node's options, as the text gives them.
  std::vector<Attributes> attributes;
  std::vector<Callee> callees;
  // The elements of each input and state, by tensor.
  std::map<int, std::vector<std::byte>> data;
  std::set<int> states;
  // Each `@name` or `@name=value`.
  std::map<std::string, std::string, std::less<>> directives;
};

}  // namespace litegpu::conformance

#endif  // LITEGPU_CONFORMANCE_CASE_H_
