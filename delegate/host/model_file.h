#ifndef LITEGPU_DELEGATE_HOST_MODEL_FILE_H_
#define LITEGPU_DELEGATE_HOST_MODEL_FILE_H_

// The host tells a delegate neither the inputs nor the outputs of a subgraph in their order. But
// each constant points to the model's file, which does.

#include <cstdint>
#include <optional>
#include <span>

#include "delegate/host/abi.h"
#include "delegate/model/nodes.h"

namespace litegpu::host {

// Empty if the subgraph has no constant that lies in a model's file, or the host is unknown.
std::span<const uint8_t> FindModelFile(const Context& context);

// Of the subgraph `index` of `file`, which the host has shown as `subgraph`. Nothing if the two
// disagree.
std::optional<Subgraph::Ports> ReadPorts(std::span<const uint8_t> file, int index,
                                         const Subgraph& subgraph);

}  // namespace litegpu::host

#endif  // LITEGPU_DELEGATE_HOST_MODEL_FILE_H_
