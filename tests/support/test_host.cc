#include "tests/support/test_host.h"

#include <cstdarg>

#include <cstddef>
#include <utility>

namespace litegpu {

TestHost::TestHost(TfLiteDelegate* delegate, int count)
    : delegate_(reinterpret_cast<host::Delegate*>(delegate)) {
  constexpr int kFloat32 = 1;
  constexpr int kAdd = 0;
  constexpr int kNeg = 59;
  constexpr int kRandomUniform = 148;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    memory_[i].resize(count);
    tensors_[i] = {.type = kFloat32,
                   .data = reinterpret_cast<std::byte*>(memory_[i].data()),
                   .dims = List({count}),
                   .allocation = host::Allocation::kArena,
                   .bytes = count * sizeof(float),
                   .buffer_handle = host::kNoBufferHandle};
  }
  nodes_ = {host::Node{List({kA, kB}), List({kSum})}, host::Node{List({kSum}), List({kOutput})},
            host::Node{List({kA, kOutput}), List({})}};
  registrations_ = {host::Registration{.builtin_code = kAdd, .version = 1},
                    host::Registration{.builtin_code = kNeg, .version = 1},
                    host::Registration{.builtin_code = kRandomUniform, .version = 1}};
  plan_ = List({0, 1});
  partition_ = {delegate_, List({0, 1}), List({kA, kB}), List({kOutput})};
  context_ = {.tensor_count = tensors_.size(), .tensors = tensors_.data(), .subgraph = this};
  SetCallbacks();
}

void TestHost::SetCallbacks() {
  context_.get_execution_plan = [](host::Context* context, host::IntArray** plan) {
    *plan = From(context).plan_;
    return host::kOk;
  };
  context_.get_node = [](host::Context* context, int index, host::Node** node,
                         host::Registration** registration) {
    *node = &From(context).nodes_.at(index);
    *registration = &From(context).registrations_.at(index);
    return host::kOk;
  };
  context_.preview_partitions = [](host::Context* context, const host::IntArray*,
                                   host::DelegateParams** partitions, int* count) {
    *partitions = &From(context).partition_;
    *count = 1;
    return host::kOk;
  };
  context_.replace_nodes = [](host::Context* context, host::Registration kernel,
                              const host::IntArray* nodes, host::Delegate*) {
    TestHost& self = From(context);
    self.kernel_ = kernel;
    self.kernel_node_.user_data =
        kernel.init(context, reinterpret_cast<const char*>(&self.partition_), 0);
    return nodes->size == 2 ? host::kOk : host::kError;
  };
  struct Reporter {
    static void Report(host::Context* context, const char* format, ...) {
      std::array<char, 512> text{};
      va_list arguments;
      va_start(arguments, format);
      std::vsnprintf(text.data(), text.size(), format, arguments);
      va_end(arguments);
      From(context).error_ = text.data();
    }
  };
  context_.report_error = Reporter::Report;
}

// In LiteRT's order: kernels, then buffer handles.
TestHost::~TestHost() {
  if (kernel_.free != nullptr) kernel_.free(&context_, kernel_node_.user_data);
  for (host::Tensor& tensor : tensors_) {
    if (tensor.buffer_handle != host::kNoBufferHandle)
      delegate_->free_buffer_handle(&context_, delegate_, &tensor.buffer_handle);
  }
}

bool TestHost::Prepare() {
  return delegate_->prepare(&context_, delegate_) == host::kOk && kernel_.prepare != nullptr &&
         kernel_.prepare(&context_, &kernel_node_) == host::kOk;
}

void TestHost::SetBufferHandle(TensorIndex tensor, int handle) {
  tensors_[tensor].delegate = delegate_;
  tensors_[tensor].buffer_handle = handle;
}

std::vector<float>& TestHost::Readable(TensorIndex tensor) {
  host::Tensor& source = tensors_[tensor];
  if (std::exchange(source.data_is_stale, false))
    delegate_->copy_from_buffer_handle(&context_, delegate_, source.buffer_handle, &source);
  return memory_[tensor];
}

}  // namespace litegpu
