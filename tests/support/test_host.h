#ifndef LITEGPU_TESTS_SUPPORT_TEST_HOST_H_
#define LITEGPU_TESTS_SUPPORT_TEST_HOST_H_

#include <array>
#include <string>
#include <vector>

#include "delegate/host/tensors.h"
#include "litegpu/litegpu.h"

namespace litegpu {

// The least of LiteRT that a delegate needs, for tests without Python. Its model
// is output = -(a + b), on floats.
class TestHost {
 public:
  enum TensorIndex { kA, kB, kSum, kOutput };

  TestHost(TfLiteDelegate* delegate, int count);
  TestHost(const TestHost&) = delete;
  TestHost& operator=(const TestHost&) = delete;
  ~TestHost();

  // Adds a last node that reads `a`, and that no delegate takes.
  void ReadAgainOnTheCpu() { plan_ = List({0, 1, 2}); }
  // Delegates the nodes and prepares the kernel.
  bool Prepare();
  bool Invoke() { return kernel_.invoke(&context_, &kernel_node_) == host::kOk; }
  void SetBufferHandle(TensorIndex tensor, int handle);
  // Fetches it from its buffer if it is stale, as LiteRT does.
  std::vector<float>& Readable(TensorIndex tensor);
  std::vector<float>& memory(TensorIndex tensor) { return memory_[tensor]; }
  const std::string& error() const { return error_; }

 private:
  static TestHost& From(host::Context* context) {
    return *static_cast<TestHost*>(context->subgraph);
  }
  host::IntArray* List(const std::vector<int>& values) {
    return lists_.emplace_back(host::MakeArray(values)).get();
  }
  void SetCallbacks();

  host::Delegate* delegate_;
  host::Context context_{};
  std::array<host::Tensor, 4> tensors_{};
  std::array<std::vector<float>, 4> memory_;
  std::array<host::Node, 3> nodes_{};
  std::array<host::Registration, 3> registrations_{};
  host::IntArray* plan_ = nullptr;
  host::DelegateParams partition_{};
  host::Registration kernel_{};
  host::Node kernel_node_{};
  std::vector<host::OwnedArray> lists_;
  std::string error_;
};

}  // namespace litegpu

#endif  // LITEGPU_TESTS_SUPPORT_TEST_HOST_H_
