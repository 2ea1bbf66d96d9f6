#include "delegate/host/kernel_calls.h"

#include "delegate/model/op_code.h"

namespace litegpu::host {

namespace {

Status ReportUnresolved(Context* context, Node* node) {
  context->report_error(context, "%s", static_cast<const std::string*>(node->user_data)->c_str());
  return kUnresolvedOps;
}

void FreeExplanation(Context* /*context*/, void* message) {
  delete static_cast<std::string*>(message);
}

}  // namespace

bool IsUnresolved(const Registration& registration) {
  return registration.builtin_code == OpCode::kCustom &&
         (registration.prepare == nullptr || registration.prepare == ReportUnresolved) &&
         registration.external_registration == nullptr;
}

void ExplainUnresolved(Node& node, Registration& registration, std::string message) {
  if (registration.prepare == ReportUnresolved) FreeExplanation(nullptr, node.user_data);
  node.user_data = new std::string(std::move(message));
  registration.prepare = ReportUnresolved;
  registration.free = FreeExplanation;
}

KernelCalls::KernelCalls(const Registration& registration)
    : custom_name_(registration.custom_name != nullptr ? registration.custom_name : "") {
  if (IsUnresolved(registration)) return;
  const auto* registered = static_cast<const Operator*>(registration.external_registration);
  // The host also attaches an Operator with no functions to ordinary kernels.
  if (registration.invoke != nullptr || registered == nullptr) {
    plain_ = {registration.init, registration.free, registration.prepare, registration.invoke};
    return;
  }
  plain_ = registered->plain;
  if (plain_.invoke == nullptr) with_data_ = registered->with_data;
}

void* KernelCalls::Init(Context& context, const Node& node) const {
  const bool custom = node.custom_options != nullptr;
  const auto* options =
      static_cast<const char*>(custom ? node.custom_options : node.builtin_options);
  const size_t size = custom ? node.custom_options_size : 0;
  if (with_data_.init != nullptr) return with_data_.init(with_data_.data, &context, options, size);
  return plain_.init != nullptr ? plain_.init(&context, options, size) : nullptr;
}

void KernelCalls::Free(Context& context, const Node& node) const {
  if (node.user_data == nullptr) return;
  if (with_data_.free != nullptr) {
    with_data_.free(with_data_.data, &context, node.user_data);
  } else if (plain_.free != nullptr) {
    plain_.free(&context, node.user_data);
  }
}

int KernelCalls::Prepare(Context& context, Node& node) const {
  if (with_data_.prepare != nullptr) return with_data_.prepare(with_data_.data, &context, &node);
  return plain_.prepare != nullptr ? plain_.prepare(&context, &node) : kOk;
}

int KernelCalls::Invoke(Context& context, Node& node) const {
  return with_data_.invoke != nullptr ? with_data_.invoke(with_data_.data, &context, &node)
                                      : plain_.invoke(&context, &node);
}

}  // namespace litegpu::host
