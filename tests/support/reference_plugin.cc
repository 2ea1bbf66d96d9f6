// A delegate that runs on the CPU reference, so that the host tests can hold the
// reference against LiteRT's own kernels.
#include <memory>

#include "common/base/interrupt.h"
#include "common/engine/reference_engine.h"
#include "delegate/delegate.h"

extern "C" {

litegpu::host::Delegate* tflite_plugin_create_delegate(char**, char**, size_t,
                                                       void (*)(const char*)) {
  const litegpu::Options options = {.fall_back = false, .place_all = true};
  return litegpu::Delegate::Create(std::make_shared<litegpu::Session>(
      options, litegpu::Logger(), std::make_unique<litegpu::ReferenceEngine>()));
}

void litegpu_set_cancel_check(int (*check)(void*), void* data) {
  litegpu::SetCancelCheck({check, data});
}

void tflite_plugin_destroy_delegate(litegpu::host::Delegate* delegate) {
  if (delegate != nullptr) litegpu::Delegate::From(delegate).Release();
}

}  // extern "C"
