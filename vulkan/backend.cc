#include "vulkan/backend.h"

#include <algorithm>
#include <utility>

#include "vulkan/buffer.h"
#include "vulkan/command_list.h"
#include "vulkan/program.h"
#include "vulkan/recording.h"

namespace litegpu::vulkan {

namespace {

class VulkanDevice : public Device {
 public:
  explicit VulkanDevice(ContextPtr context) : context_(std::move(context)) {}

  const DeviceInfo& info() const override { return context_->physical().info; }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes,
                                                   std::span<const std::byte> contents) override {
    ASSIGN_OR_RETURN(std::unique_ptr<DeviceBuffer> buffer,
                     DeviceBuffer::Allocate(context_, bytes, DeviceBuffer::Place::kDevice));
    if (contents.empty()) return buffer;
    ASSIGN_OR_RETURN(const std::unique_ptr<DeviceBuffer> staging,
                     DeviceBuffer::Allocate(context_, bytes, DeviceBuffer::Place::kStaging));
    std::ranges::copy(contents, staging->mapped());
    ASSIGN_OR_RETURN(const CommandList list, CommandList::Begin(context_));
    list.Copy(staging->handle(), 0, buffer->handle(), 0, bytes);
    list.Barrier(CommandList::Stage::kCompute);
    RETURN_IF_ERROR(list.End());
    RETURN_IF_ERROR(list.SubmitAndWait(Commands().timeout));
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<Buffer>> Import(void* native) override {
    if (!context_->instance().borrowed())
      return Invalid("a Vulkan buffer needs a delegate that was given its device");
    return DeviceBuffer::Borrow(static_cast<VkBuffer>(native));
  }

  absl::StatusOr<std::unique_ptr<Program>> Compile(const ProgramSource& source,
                                                   absl::string_view binary) override {
    absl::StatusOr<std::unique_ptr<Program>> program =
        DeviceProgram::Build(context_, source, binary);
    RETURN_IF_ERROR(AsRefusal(program.status()));
    return program;
  }

  absl::StatusOr<std::unique_ptr<Recording>> Record(const Commands& commands) override {
    return vulkan::Record(context_, commands);
  }

 private:
  ContextPtr context_;
};

}  // namespace

absl::StatusOr<std::vector<DeviceInfo>> ListDevices() {
  ASSIGN_OR_RETURN(const std::unique_ptr<Instance> instance, Instance::Create());
  ASSIGN_OR_RETURN(const std::vector<FoundDevice> found, instance->FindDevices());
  std::vector<DeviceInfo> devices;
  devices.reserve(found.size());
  for (const FoundDevice& device : found) devices.push_back(device.info);
  return devices;
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal) {
  ASSIGN_OR_RETURN(ContextPtr context, Context::Open(ordinal));
  return std::make_unique<VulkanDevice>(std::move(context));
}

absl::StatusOr<std::unique_ptr<Device>> AdoptDevice(const GivenDevice& given) {
  ASSIGN_OR_RETURN(ContextPtr context, Context::Adopt(given));
  return std::make_unique<VulkanDevice>(std::move(context));
}

}  // namespace litegpu::vulkan
