#include "delegate/host/model_file.h"

#include <algorithm>
#include <vector>

#include "common/os/os.h"
#include "flatbuffers/flatbuffers.h"

namespace litegpu::host {

namespace {

using flatbuffers::Table;
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

// The numbers of fields in the schema's tables Model, SubGraph and Tensor.
constexpr flatbuffers::voffset_t kVersionField = 0;
constexpr flatbuffers::voffset_t kSubgraphsField = 2;
constexpr flatbuffers::voffset_t kTensorsField = 0;
constexpr flatbuffers::voffset_t kInputsField = 1;
constexpr flatbuffers::voffset_t kOutputsField = 2;
constexpr flatbuffers::voffset_t kNameField = 3;

// The host has read these same fields, so they are not verified again.
template <typename T>
const T* FieldOf(const Table& table, flatbuffers::voffset_t field) {
  return table.GetPointer<const T*>(flatbuffers::FieldIndexToOffset(field));
}

// The layout is the host's private matter, so it is trusted only for the classes, and the C++ ABI,
// that it has been checked for. A host that was built without type information has neither.
const MappingFunctions* KnownFunctionsOf(const Mapping* mapping) {
  for (const char* name : {"MMAPAllocation", "MemoryAllocation", "FileCopyAllocation"}) {
    if (const void* functions = os::VirtualFunctionsOf(mapping, "tflite", name))
      return static_cast<const MappingFunctions*>(functions);
  }
  return nullptr;
}

std::optional<std::vector<int>> PortsOfSide(const Table& stored, flatbuffers::voffset_t field,
                                            const Subgraph& subgraph) {
  const auto* listed = FieldOf<flatbuffers::Vector<int32_t>>(stored, field);
  const auto* tensors = FieldOf<Tables>(stored, kTensorsField);
  if (listed == nullptr || tensors == nullptr) return std::vector<int>();
  const auto is_shown = [&](int tensor) {
    if (tensor < 0 || tensor >= std::min<int64_t>(tensors->size(), std::ssize(subgraph.tensors)))
      return false;
    const auto* name = FieldOf<flatbuffers::String>(*tensors->Get(tensor), kNameField);
    return subgraph.tensors[tensor].name == flatbuffers::GetCstring(name);
  };
  std::vector<int> ports(listed->begin(), listed->end());
  return std::ranges::all_of(ports, is_shown) ? std::optional(ports) : std::nullopt;
}

}  // namespace

std::span<const uint8_t> FindModelFile(const Context& context) {
  constexpr size_t kHeaderBytes = 8;
  for (const Tensor& tensor : std::span(context.tensors, context.tensor_count)) {
    const Mapping* mapping = tensor.mapping;
    if (tensor.allocation != Allocation::kMapped || mapping == nullptr) continue;
    const MappingFunctions* functions = KnownFunctionsOf(mapping);
    if (functions == nullptr) continue;
    const std::span file(functions->base(mapping), functions->bytes(mapping));
    if (file.size() > kHeaderBytes && flatbuffers::BufferHasIdentifier(file.data(), "TFL3"))
      return file;
  }
  return {};
}

std::optional<Subgraph::Ports> ReadPorts(std::span<const uint8_t> file, int index,
                                         const Subgraph& subgraph) {
  if (file.empty()) return std::nullopt;
  constexpr uint32_t kSchemaVersion = 3;
  const Table& model = *flatbuffers::GetRoot<Table>(file.data());
  if (model.GetField<uint32_t>(flatbuffers::FieldIndexToOffset(kVersionField), 0) != kSchemaVersion)
    return std::nullopt;
  const auto* all = FieldOf<Tables>(model, kSubgraphsField);
  if (all == nullptr || index < 0 || index >= static_cast<int64_t>(all->size()))
    return std::nullopt;
  const auto arguments = PortsOfSide(*all->Get(index), kInputsField, subgraph);
  const auto results = PortsOfSide(*all->Get(index), kOutputsField, subgraph);
  if (!arguments || !results) return std::nullopt;
  return Subgraph::Ports{*arguments, *results};
}

}  // namespace litegpu::host
