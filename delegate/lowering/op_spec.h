#ifndef LITEGPU_DELEGATE_LOWERING_OP_SPEC_H_
#define LITEGPU_DELEGATE_LOWERING_OP_SPEC_H_

#include <any>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "common/base/status.h"
#include "common/graph/data_type.h"
#include "delegate/lowering/node_context.h"
#include "delegate/model/option_fields.h"

namespace litegpu {

class TypeSet {
 public:
  constexpr TypeSet(std::initializer_list<DataType> types) {
    for (const DataType type : types) bits_ |= 1U << static_cast<int>(type);
  }
  // 8- and 16-bit integers that stand for real numbers.
  static constexpr TypeSet Quantized() { return TypeSet(kQuantizedBit); }

  constexpr TypeSet operator|(TypeSet other) const { return TypeSet(bits_ | other.bits_); }
  bool Contains(DataType type, bool quantized) const;
  std::string ToString() const;

 private:
  static constexpr uint32_t kQuantizedBit = 1U << 31;
  explicit constexpr TypeSet(uint32_t bits) : bits_(bits) {}

  uint32_t bits_ = 0;
};

inline constexpr TypeSet kFloats = {DataType::kFloat32, DataType::kFloat16};
inline constexpr TypeSet kReals = kFloats | TypeSet::Quantized();
inline constexpr TypeSet kWideIntegers = {DataType::kInt32, DataType::kInt64};
inline constexpr TypeSet kIntegers =
    kWideIntegers | TypeSet{DataType::kInt8, DataType::kInt16, DataType::kUint8, DataType::kUint16};
inline constexpr TypeSet kNumbers = kReals | kIntegers;
inline constexpr TypeSet kBools = {DataType::kBool};
inline constexpr TypeSet kComplex = {DataType::kComplex64};
inline constexpr TypeSet kAnyType = kNumbers | kBools | kComplex;

// Checks a node, computes its shapes and emits primitives; a dry run of it is the support check.
// The function's second parameter, if it has one, declares the op's options.
class OpFunction {
 public:
  template <typename Function>
    requires std::is_invocable_v<Function, NodeContext&>
  OpFunction(Function function) : run_(function) {}  // NOLINT(google-explicit-constructor)

  template <typename Options>
  // NOLINTNEXTLINE(google-explicit-constructor)
  OpFunction(absl::Status (*function)(NodeContext&, const Options&))
      : run_([function](NodeContext& node) {
          return function(node, std::any_cast<const Options&>(node.node().options));
        }),
        new_options_([](std::any& options) { return options.emplace<Options>().Fields(); }) {}

  absl::Status operator()(NodeContext& node) const { return run_(node); }

  // Gives `node` the default options, and tells where their fields are.
  OptionFields NewOptions(Node& node) const {
    return new_options_ != nullptr ? new_options_(node.options) : OptionFields();
  }

 private:
  std::function<absl::Status(NodeContext&)> run_;
  OptionFields (*new_options_)(std::any&) = nullptr;
};

// A row of the op table.
struct OpSpec {
  OpCode op;
  int max_version = 1;
  TypeSet types;  // Of the input `typed_input`.
  int typed_input = 0;
  // An input that may be larger than a binding if it is constant, as its kernels take it in parts.
  std::optional<int> divisible_input = std::nullopt;
  OpFunction lower;
  // In place of `lower`, where sizes depend on data: see Lowering.
  std::optional<OpFunction> propagate = std::nullopt;
  // For a custom op: its options are a FlexBuffer map, and not a struct.
  bool options_in_map = false;
  // Its inputs and outputs may be lists of tensors.
  bool takes_lists = false;
  bool takes_sparse = false;
  // Select TF ops with its operands, options and meaning. The converter leaves them for a type or a
  // rank that the builtin's own kernel lacks.
  std::vector<absl::string_view> flex = {};
  // A CompiledModel gives it a kernel that only fails, as it expects an accelerator to take it.
  bool stubbed = false;
  // The host lacks it, but XNNPACK runs it if the host applies that.
  bool xnnpack_runs = false;
  // For a random op: the input that is its stream, once that is bound. It is also the second
  // output.
  std::optional<int> stream_input = std::nullopt;
};

// Checks the node against its row, and runs the function that suits its inputs. If none does, that
// is IsUnknownValue, and the node begins a stage that knows its sizes.
absl::Status LowerNode(Lowering& lowering, const Node& node);

}  // namespace litegpu

#endif  // LITEGPU_DELEGATE_LOWERING_OP_SPEC_H_
