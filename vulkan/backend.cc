#include "vulkan/backend.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "vulkan/buffer.h"
#include "vulkan/command_list.h"
#include "vulkan/program.h"
#include "vulkan/recording.h"

namespace litegpu::vulkan {

namespace {

class VulkanDevice : public Device {
 public:
  explicit VulkanDevice(ContextPtr context) : context_(std::move(context)) {}

  const DeviceInfo& info() const override { return context_->info(); }

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes,
                                                   const Contents& contents) override {
    ASSIGN_OR_RETURN(std::unique_ptr<DeviceBuffer> buffer,
                     DeviceBuffer::Allocate(context_, bytes, DeviceBuffer::Place::kDevice));
    std::vector<std::byte> part;
    for (int64_t offset = 0; contents && offset < bytes; offset += kContentsPartBytes) {
      part.resize(std::min(kContentsPartBytes, bytes - offset));
      contents(offset, part);
      RETURN_IF_ERROR(Upload(part, *buffer, offset));
    }
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<Buffer>> AllocateForTransfers(int64_t bytes) override {
    return DeviceBuffer::Allocate(context_, bytes, DeviceBuffer::Place::kTransfers);
  }

  absl::StatusOr<std::unique_ptr<Buffer>> Import(void* native) override {
    if (!context_->instance().borrowed())
      return Invalid("a Vulkan buffer needs a delegate that was given its device");
    return DeviceBuffer::Borrow(static_cast<VkBuffer>(native));
  }

  absl::StatusOr<std::unique_ptr<Program>> Compile(const ProgramSource& source,
                                                   absl::string_view binary) override {
    RETURN_IF_ERROR(AsRefusal(CheckNeeds(source, info().features)));
    absl::StatusOr<std::unique_ptr<Program>> program =
        DeviceProgram::Build(context_, source, binary);
    RETURN_IF_ERROR(AsRefusal(program.status()));
    return program;
  }

  absl::StatusOr<std::unique_ptr<Recording>> Record(const Commands& commands) override {
    return vulkan::Record(context_, commands);
  }

 private:
  absl::Status Upload(std::span<const std::byte> contents, const DeviceBuffer& buffer,
                      int64_t offset) {
    if (buffer.mapped() != nullptr) {
      std::ranges::copy(contents, buffer.mapped() + offset);
      return buffer.Flush();
    }
    ASSIGN_OR_RETURN(
        const std::unique_ptr<DeviceBuffer> staging,
        DeviceBuffer::Allocate(context_, std::ssize(contents), DeviceBuffer::Place::kStaging));
    std::ranges::copy(contents, staging->mapped());
    RETURN_IF_ERROR(staging->Flush());
    ASSIGN_OR_RETURN(CommandList list, CommandList::Begin(context_, /*submissions=*/1));
    list.Copy(staging->handle(), 0, buffer.handle(), offset, std::ssize(contents));
    list.Barrier(CommandList::Stage::kCompute);
    RETURN_IF_ERROR(list.End());
    return list.SubmitAndWait(Commands().timeout);
  }

  ContextPtr context_;
};

absl::StatusOr<Discovery> Discover(std::vector<std::string>& complaints) {
  ASSIGN_OR_RETURN(const Instance instance, Instance::Shared(&complaints));
  return FindDevices(instance);
}

}  // namespace

DeviceList ListDevices() {
  std::vector<std::string> complaints;
  const absl::StatusOr<Discovery> found = Discover(complaints);
  return ListOf(found, std::move(complaints));
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(int ordinal, bool compute_queue) {
  ASSIGN_OR_RETURN(ContextPtr context, Context::Open(ordinal, compute_queue));
  return std::make_unique<VulkanDevice>(std::move(context));
}

absl::StatusOr<std::unique_ptr<Device>> AdoptDevice(const GivenDevice& given) {
  ASSIGN_OR_RETURN(ContextPtr context, Context::Adopt(given));
  return std::make_unique<VulkanDevice>(std::move(context));
}

}  // namespace litegpu::vulkan
